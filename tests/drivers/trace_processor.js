// usage: node trace_processor.js FOLDER <REQUESTS >REPLIES
// Runs the engine of Perfetto's UI, which expects to be a web worker, on one run of RPC requests.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { runInThisContext } from "node:vm";

const read = (name) => readFileSync(join(process.argv[2], name));

Object.assign(globalThis, {
    self: { location: { href: "" } },
    importScripts() {},
    XMLHttpRequest: class {
        open(method, name) {
            this.response = read(name);
        }
        send() {}
    },
});
console.log = console.error;
runInThisContext(read("engine_bundle.js").toString());

setImmediate(() => {
    const port = { postMessage: (reply) => process.stdout.write(reply) };
    self.onmessage({ data: port });
    port.onmessage({ data: readFileSync(0) });
});
