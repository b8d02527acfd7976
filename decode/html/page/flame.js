// SPDX-License-Identifier: GPL-2.0-or-later
// The flame graph. The library gets only the frames that are wide enough to see, so zoom and
// search, which must reach all the others too, work on the cube.

const FRAME_HEIGHT = 19;
const NARROWEST_FRAME = 2;
const MOST_FRAMES = 2000;

class Flame {
    constructor() {
        this.box = byId("flame");
        this.box.addEventListener(
            "click",
            event => {
                const frame = this.frameAt(event);

                event.stopPropagation(); // Before the library zooms.
                if (frame) this.zoom(frame.node);
            },
            {capture: true},
        );
        this.box.onmousemove = event => {
            const frame = this.frameAt(event);

            if (frame)
                showTip(
                    event,
                    frame.narrow ? this.describeNarrow(frame) : this.describe(frame.node),
                );
            else hideTip();
        };
        this.box.onmouseleave = hideTip;
        this.box.onkeydown = event => this.press(event);
        byId("unzoom").onclick = () => this.zoom(ROOT);
        byId("search").oninput = () => this.search();
    }

    /**
     * `look` has the `cube`, its nodes' `weights`, `figures(node)` that gives lines of text, and
     * `paint(node, element)`.
     */
    show(look) {
        if (look.cube !== this.look?.cube) this.top = ROOT;
        this.look = look;
        while (this.top !== ROOT && !look.weights[this.top]) this.top = look.cube.parents[this.top];
        this.zoom(this.top);
    }

    frameAt(event) {
        return event.target.closest("g")?.__data__.data;
    }

    describe(node) {
        const label = this.look.cube.labels[node];
        const place = label.isCode
            ? [`${MODES[label.mode]}, ${label.detail}`]
            : label.isRest
              ? [`${MODES[label.mode]}: rare stacks, folded`]
              : [];

        return [frameTitle(label), ...place, ...this.look.figures(node)];
    }

    describeNarrow({narrow, value}) {
        return [
            `${formatCount(narrow.length)} frames that are too narrow to draw`,
            formatShare(value / this.look.weights[ROOT]),
        ];
    }

    /** For each mode, one frame for a node's children that are not drawn. */
    narrowFrames(node, drawn, least) {
        const {cube, weights} = this.look;
        const hidden = cube.children(node).filter(child => weights[child] > 0 && !drawn.has(child));

        return d3
            .sort(
                d3.group(hidden, child => cube.labels[child].mode),
                ([mode]) => mode,
            )
            .map(([mode, narrow]) => ({
                node,
                mode,
                narrow,
                name: "…",
                value: d3.sum(narrow, child => weights[child]),
            }))
            .filter(frame => frame.value > 2 * least);
    }

    /** The nodes under the top that are to be drawn. Parents come first. */
    chooseNodes(least) {
        const {cube, weights} = this.look;
        const nodes = [this.top];

        for (const node of nodes)
            nodes.push(...cube.children(node).filter(child => weights[child] > least));
        return nodes.sort((a, b) => weights[b] - weights[a] || a - b).slice(1, MOST_FRAMES);
    }

    buildTree(width) {
        const {cube, weights} = this.look;
        const least = (weights[this.top] * NARROWEST_FRAME) / width;
        const frame = (node, value) => ({
            node,
            value,
            name: frameTitle(cube.labels[node]),
            children: [],
        });
        let root = frame(this.top, weights[this.top]);
        const frames = new Map([[this.top, root]]);

        for (const node of this.chooseNodes(least)) {
            frames.set(node, frame(node, weights[node]));
            frames.get(cube.parents[node]).children.push(frames.get(node));
        }
        // By name, so that frames keep their places when a filter changes.
        for (const {node, children} of frames.values()) {
            children.sort((a, b) => d3.ascending(a.name, b.name) || a.node - b.node);
            children.push(...this.narrowFrames(node, frames, least));
        }
        while (root.node !== ROOT)
            root = {...frame(cube.parents[root.node], root.value), children: [root], fade: true};
        return root;
    }

    zoom(node) {
        const width = this.box.clientWidth;

        this.top = node;
        this.frames = new Map();
        hideTip();
        byId("unzoom").disabled = node === ROOT;
        if (this.look.weights[ROOT]) this.draw(this.buildTree(width), width);
        else this.box.replaceChildren(element("p", {className: "hint"}, "No samples pass."));
        this.moveTo(node);
        this.search();
    }

    draw(tree, width) {
        const chart = flamegraph
            .default()
            .width(width)
            .cellHeight(FRAME_HEIGHT)
            .inverted(true)
            .transitionDuration(0)
            .setColorMapper(() => null)
            .setLabelHandler(() => "");

        this.box.replaceChildren();
        d3.select(this.box).datum(tree).call(chart);
        this.box.firstChild.setAttribute("height", chart.height() - 2 * FRAME_HEIGHT);
        // The library would animate the widths and the texts, whatever the duration.
        d3.select(this.box).selectAll("rect, div").interrupt();
        for (const frame of this.box.querySelectorAll("g")) {
            const {node, name, narrow, mode} = frame.__data__.data;

            frame.querySelector("rect").setAttribute("width", frame.getAttribute("width"));
            frame.querySelector("div").textContent = name;
            if (narrow) {
                frame.classList.add("narrow");
                frame.dataset.kind = MODES[mode];
            } else {
                this.frames.set(node, frame);
                frame.classList.toggle("rest", this.look.cube.labels[node].isRest);
                this.look.paint(node, frame);
            }
        }
    }

    /** A sample counts once, however many of its frames match. */
    search() {
        const {cube, weights} = this.look;
        const word = byId("search").value.toLowerCase();
        const verdicts = [];
        const matches = label =>
            (verdicts[label.index] ??=
                label !== ROOT_LABEL && frameTitle(label).toLowerCase().includes(word));
        const isCovered = new Uint8Array(cube.size);
        let matched = 0;

        for (let node = 1; word && node < cube.size; node++) {
            isCovered[node] = isCovered[cube.parents[node]];
            if (!isCovered[node] && matches(cube.labels[node])) {
                isCovered[node] = 1;
                matched += weights[node];
            }
        }
        for (const frame of this.box.querySelectorAll("g")) {
            const {node, narrow = [node]} = frame.__data__.data;
            const isMatch = word !== "" && narrow.some(one => matches(cube.labels[one]));

            frame.classList.toggle("matched", isMatch);
            frame.classList.toggle("unmatched", word !== "" && !isMatch);
        }
        byId("matches").textContent = !word
            ? ""
            : `${cube.foldedBelow ? "at least " : ""}${formatShare(ratio(matched, weights[ROOT]))} match`;
    }

    reveal() {
        this.box.closest("section").scrollIntoView({block: "nearest"});
    }

    find(label) {
        byId("search").value = frameTitle(label);
        this.zoom(ROOT);
        this.reveal();
    }

    moveTo(node) {
        this.frames.get(this.current)?.classList.remove("current");
        this.frames.get(node)?.classList.add("current");
        this.current = node;
        byId("frame-details").textContent = this.frames.has(node)
            ? this.describe(node).join(" · ")
            : "";
    }

    press(event) {
        const here = this.frames.get(this.current)?.__data__;
        const row = [...this.frames.values()]
            .map(frame => frame.__data__)
            .filter(frame => frame.depth === here.depth);
        const children = here?.children?.filter(child => !child.data.narrow) ?? [];
        const neighbours = new Map([
            ["ArrowUp", here?.parent],
            ["ArrowDown", d3.greatest(children, child => child.value)],
            ["ArrowLeft", row[row.indexOf(here) - 1]],
            ["ArrowRight", row[row.indexOf(here) + 1]],
        ]);

        if (event.key === "Enter" || event.key === "Escape")
            this.zoom(event.key === "Enter" ? this.current : ROOT);
        else if (neighbours.has(event.key))
            this.moveTo(neighbours.get(event.key)?.data.node ?? this.current);
        else return;
        this.frames.get(this.current)?.scrollIntoView({block: "nearest"});
        event.preventDefault();
    }
}
