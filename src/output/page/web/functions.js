// The table of functions, and beside it the callers, callees and hot lines of one.

import { button, html, section } from "./elements.js";
import { percent, signed } from "./numbers.js";
import { INLINED, LABEL } from "./samples.js";
import { Table } from "./table.js";

/** @typedef {{id: number, self: number, total: number, selfBefore: number, totalBefore: number}} Cost */

const NEIGHBOURS_SHOWN = 8;

export class Functions {
    /** @param {import("./samples.js").Chosen} chosen */
    constructor(chosen) {
        this.chosen = chosen;
        this.picked = -1;
        /** @type {Cost[]} */
        this.costs = [];
        this.table = new Table(this.columns(), [], 0);
        this.panel = html("aside", { "aria-live": "polite" });
        this.filter = html("input", {
            type: "search",
            placeholder: "Filter",
            "aria-label": "Filter functions",
        });
        this.filter.addEventListener("input", () => this.list());
        const body = html("div", { class: "beside" }, this.table.element, this.panel);
        this.element = section("functions", "Functions", [this.filter], body);
        this.show(chosen);
    }

    /** @returns {import("./table.js").Column<Cost>[]} */
    columns() {
        const { functions, isDifference } = this.chosen.samples.data;
        const amount = (/** @type {number} */ value) => this.chosen.format(value);
        /** @type {(title: string, value: (cost: Cost) => number, show: (value: number) => Node | string) => import("./table.js").Column<Cost>} */
        const figure = (title, value, show) => ({
            title,
            value,
            show: (cost) => show(value(cost)),
        });
        /** @type {(title: string, value: (cost: Cost) => number) => import("./table.js").Column<Cost>} */
        const change = (title, value) => ({
            title,
            value: (cost) => Math.abs(value(cost)),
            show: (cost) =>
                html(
                    "span",
                    { class: value(cost) > 0 ? "worse" : "better" },
                    signed(value(cost), amount),
                ),
        });
        const share = (/** @type {number} */ value) => meter(value, this.chosen.total[0]);
        const figures = isDifference
            ? [
                  change("Change", (cost) => cost.self - cost.selfBefore),
                  figure("A", (cost) => cost.selfBefore, amount),
                  figure("B", (cost) => cost.self, amount),
                  change("With callees", (cost) => cost.total - cost.totalBefore),
              ]
            : [
                  figure("Self", (cost) => cost.self, share),
                  figure("Total", (cost) => cost.total, share),
                  figure("Own cost", (cost) => cost.self, amount),
              ];
        return [
            ...figures,
            {
                title: "Function",
                isText: true,
                value: ({ id }) => functions[id][0],
                show: ({ id }) => this.link(id),
            },
            { title: "Object", isText: true, value: ({ id }) => functions[id][1] },
        ];
    }

    /** @param {number} id */
    link(id) {
        const [name, , traits] = this.chosen.samples.data.functions[id];
        const node = button(name, () => this.pick(id));
        node.className = "name";
        node.title = name;
        if (traits & INLINED) node.append(html("small", {}, " inlined"));
        return node;
    }

    /** @param {import("./samples.js").Chosen} chosen */
    show(chosen) {
        const { samples } = chosen;
        const count = samples.traits.length;
        const functionOf = (/** @type {number} */ node) => samples.function[node];
        const totals = chosen.sumOnce(functionOf, count);
        const totalsBefore = chosen.sumOnce(functionOf, count, chosen.totalBefore);
        const costs = Array.from(totals, (total, id) => ({
            id,
            self: 0,
            total,
            selfBefore: 0,
            totalBefore: totalsBefore[id],
        }));
        for (const row of chosen.rows) {
            const cost = costs[samples.sampledFunction(samples.node[row])];
            cost.self += chosen.weight[row];
            cost.selfBefore += chosen.before[row];
        }
        this.chosen = chosen;
        this.costs = costs.filter((cost) =>
            samples.traits[cost.id] & LABEL
                ? cost.self + cost.selfBefore
                : cost.total + cost.totalBefore,
        );
        this.costs.sort((a, b) => b.total - a.total);
        this.list();
        this.pick(costs[this.picked]?.total ? this.picked : (this.table.rows[0]?.id ?? -1));
    }

    list() {
        const text = this.filter.value.toLowerCase();
        const { functions } = this.chosen.samples.data;
        this.table.show(
            this.costs.filter(({ id }) =>
                `${functions[id][0]} ${functions[id][1]}`.toLowerCase().includes(text),
            ),
        );
    }

    /** @param {number} id */
    pick(id) {
        const hadFocus = this.panel.contains(document.activeElement);
        this.picked = id;
        if (id < 0) return this.panel.replaceChildren("No samples are chosen.");
        const { chosen } = this;
        const { samples } = chosen;
        const { function: functionOf, parent } = samples;
        const count = samples.traits.length;
        const callers = chosen.sumOnce(
            (node) => (functionOf[node] === id ? functionOf[parent[node]] : -1),
            count,
        );
        const callees = chosen.sumOnce(
            (node) => (functionOf[parent[node]] === id ? functionOf[node] : -1),
            count,
        );
        const lines = new Float64Array(samples.data.lines.length);
        for (const row of chosen.rows) {
            const node = samples.node[row];
            if (
                samples.line[row] &&
                (functionOf[node] === id || samples.sampledFunction(node) === id)
            )
                lines[samples.line[row] - 1] += chosen.weight[row];
        }
        const heading = html("h3", { tabindex: -1 }, samples.data.functions[id][0]);
        this.panel.replaceChildren(
            heading,
            ...this.ranking("Callers", callers, (caller) => this.link(caller)),
            ...this.ranking("Callees", callees, (callee) => this.link(callee)),
            ...this.ranking("Hot lines", lines, (line) =>
                html("code", {}, samples.data.lines[line]),
            ),
        );
        if (hadFocus) heading.focus();
    }

    /**
     * @param {string} title
     * @param {Float64Array} weights
     * @param {(index: number) => Node} label
     */
    ranking(title, weights, label) {
        const order = Array.from(weights.keys()).filter((index) => weights[index] > 0);
        order.sort((a, b) => weights[b] - weights[a]);
        const items = order
            .slice(0, NEIGHBOURS_SHOWN)
            .map((index) =>
                html("li", {}, meter(weights[index], this.chosen.total[0]), label(index)),
            );
        if (order.length > items.length)
            items.push(html("li", { class: "aside" }, `and ${order.length - items.length} more`));
        const side = this.chosen.samples.data.isDifference ? " in B" : "";
        return items.length
            ? [html("h4", {}, title + side), html("ol", { "aria-label": title }, ...items)]
            : [];
    }
}

/**
 * A percentage over a bar of its size.
 * @param {number} part
 * @param {number} whole
 */
function meter(part, whole) {
    const text = percent(part, whole);
    return html("span", { class: "meter", style: `--share: ${text}` }, text);
}
