// SPDX-License-Identifier: GPL-2.0-or-later
// Opens the page's profiles, one at a time.

/** Takes the lines "# Word: text" of a report's summary. */
function showSummaries(sides) {
    const entry = (term, text) =>
        element("div", {}, element("dt", {}, term), element("dd", {}, text.replace(/; -e .*/, "")));
    const files = sides.map(side => side.file).join(" → ");

    byId("summaries").replaceChildren(
        ...sides.map(({summary}, side) =>
            element(
                "dl",
                {},
                ...(sides.length > 1
                    ? [entry(side === OLD ? "Old" : "New", sides[side].file)]
                    : []),
                ...[...summary.matchAll(/^# (\w+): +(.*)/gm)].map(([, term, text]) =>
                    entry(term, text),
                ),
            ),
        ),
    );
    byId("file").textContent = files;
    document.title = `${files} – domprof`;
}

function start() {
    const sources = [...document.querySelectorAll("script.profile")];
    const choice = byId("event");
    let view;

    async function openChosen() {
        const index = choice.selectedIndex;

        document.body.setAttribute("aria-busy", true);
        try {
            const profile = await unpackProfile(sources[index].textContent);

            if (index !== choice.selectedIndex) return;
            byId("status").hidden = true;
            byId("filters").hidden = document.querySelector("main").hidden = false;
            showSummaries(profile.sides);
            view ??= profile.sides.length > 1 ? new Comparer() : new Explorer();
            view.open(profile);
        } catch (error) {
            byId("status").hidden = false;
            byId("status").textContent =
                "This page is damaged, or the browser is too old for it " +
                `(${error.message}). Export it again, or try a newer browser.`;
            console.error(error);
        }
        document.body.setAttribute("aria-busy", false);
    }

    for (const source of sources)
        choice.add(new Option(new TextDecoder().decode(fromBase64(source.dataset.event))));
    byId("event-choice").hidden = sources.length < 2;
    choice.onchange = openChosen;
    onresize = matchMedia("(prefers-color-scheme: dark)").onchange = () => view?.show();
    onkeydown = event => {
        if (event.key === "/" && !event.target.matches("input")) {
            byId("search").focus();
            event.preventDefault();
        }
    };
    openChosen();
}

start();
