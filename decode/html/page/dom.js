// SPDX-License-Identifier: GPL-2.0-or-later
// Guests choose their names, so nothing on this page is ever parsed as markup.
"use strict";

const byId = id => document.getElementById(id);
const formatCount = d3.format(",.0f");
const formatShare = d3.format(".2%");
const ratio = (part, whole) => (whole > 0 ? part / whole : 0);

/** Children that are strings become text. A `kind` picks the colour. */
function element(tag, {kind, style, ...properties} = {}, ...children) {
    const made = Object.assign(document.createElement(tag), properties);

    if (kind) made.dataset.kind = kind;
    Object.assign(made.style, style);
    made.append(...children);
    return made;
}

function link(text, onclick) {
    return element("button", {className: "link", onclick}, text);
}

function showTip(event, lines) {
    const tip = byId("tip");
    const place = (at, size, room) => Math.max(0, at + size + 30 > room ? at - size - 12 : at + 14);

    tip.replaceChildren(...lines.map(line => element("div", {}, line)));
    tip.hidden = false;
    tip.style.left = "0";
    tip.style.top = `${place(event.clientY, tip.offsetHeight, innerHeight)}px`;
    tip.style.left = `${place(event.clientX, tip.offsetWidth, innerWidth)}px`;
}

function hideTip() {
    byId("tip").hidden = true;
}

/** Makes a group of buttons into a switch. */
function offerChoices(group, chosen, onChoice) {
    for (const button of group.children) {
        button.setAttribute("aria-pressed", button.value === chosen);
        button.onclick = () => {
            offerChoices(group, button.value, onChoice);
            onChoice(button.value);
        };
    }
}

/** Fills the domain filter, whose value is then a label's index, or empty for all. */
function offerDomains(domains) {
    const sorted = d3.sort(domains, (a, b) => a.name.localeCompare(b.name, "en", {numeric: true}));

    byId("domain").replaceChildren(new Option("All", ""));
    for (const domain of sorted) byId("domain").add(new Option(ownerTitle(domain), domain.index));
}
