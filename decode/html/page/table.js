// SPDX-License-Identifier: GPL-2.0-or-later
// Tables. A column has a `title`, `cell(row)` that gives text or an element, and may have `help`.

const FIRST_ROWS = 15;
const MORE_ROWS = 100;

function showTable(id, columns, rows, emptyText = "No samples pass.", limit = FIRST_ROWS) {
    const line = cells => element("tr", {}, ...cells);
    const head = columns.map(({title, help = "", className = ""}) =>
        element("th", {className, title: help, scope: "col"}, title),
    );
    const body = rows
        .slice(0, limit)
        .map(row =>
            line(columns.map(({cell, className = ""}) => element("td", {className}, cell(row)))),
        );
    const onclick = () => {
        showTable(id, columns, rows, emptyText, limit + MORE_ROWS);
        byId(id).querySelector("table + button")?.focus({preventScroll: true});
    };

    byId(id).replaceChildren(
        !rows.length
            ? element("span", {className: "hint"}, emptyText)
            : element("table", {}, element("thead", {}, line(head)), element("tbody", {}, ...body)),
    );
    if (rows.length > limit)
        byId(id).append(element("button", {onclick}, `Show more of ${formatCount(rows.length)}`));
}

function numberColumn(title, format, value, help) {
    const cell = row => (Number.isFinite(value(row)) ? format(value(row)) : "–");

    return {title, help, cell, className: "number"};
}

/** `parts(row)` gives pairs of a kind and a length from 0 to 1. */
function barColumn(parts, title = "") {
    const span = ([kind, length]) => element("span", {kind, style: {width: `${100 * length}%`}});

    return {title, cell: row => element("div", {className: "bar"}, ...parts(row).map(span))};
}

/** For rows that are nodes of code. */
function codeColumns(cube, title, onChoice) {
    const name = label => (onChoice ? link(label.name, () => onChoice(label)) : label.name);
    const mode = node => MODES[cube.labels[node].mode];

    return [
        {title, cell: node => name(cube.labels[node])},
        {
            title: "Mode",
            cell: node => element("span", {className: "key", kind: mode(node)}, mode(node)),
        },
        {title: "Image", cell: node => fileName(cube.labels[node].detail)},
    ];
}

function ownerColumns(cube) {
    return [
        {title: "Task", cell: node => cube.member(node).name},
        {title: "Domain", cell: node => ownerTitle(cube.group(node))},
    ];
}
