// SPDX-License-Identifier: GPL-2.0-or-later
// Lanes of time. Only those in view exist as elements, so there may be any number.

const LANE_HEIGHT = 24; // As in page.css.
const LANES_IN_VIEW = 12;
const OVERVIEW_HEIGHT = 44;

const bucketSeconds = (side, bucket) => (side.firstNs + bucket * side.widthNs) / 1e9;

class Timeline {
    constructor(explorer) {
        this.explorer = explorer;
        this.kind = "domains";
        this.box = byId("timeline");
        this.list = byId("lanes");
        this.rows = new Map();
        this.list.onscroll = () => this.showRows();
        this.box.onpointerdown = event => this.startDrag(event);
        this.box.onpointermove = event => this.move(event);
        this.box.onpointerup = event => this.endDrag(event);
        this.box.onpointercancel = () => this.endDrag();
        this.box.onpointerleave = hideTip;
        byId("lane-search").oninput = () => this.show();
        offerChoices(byId("lane-kinds"), this.kind, kind => {
            this.kind = kind;
            byId("lane-search").value = "";
            this.show();
        });
    }

    get side() {
        return this.explorer.profile.sides[0];
    }

    /** A lane has a `title`, and a `cube` with a `node`. It may have `lost`, `times`, `onclick`. */
    listLanes(cube) {
        const {explorer} = this,
            {profile, filter} = explorer;
        const groups = new Map(cube.children(ROOT).map(node => [cube.labels[node], node]));
        const ever = cube.sum(WEIGHT, {...filter, from: 0, to: this.side.buckets});
        const heaviest = lanes => d3.sort(lanes, lane => -(ever[lane.node] ?? 0));

        if (this.kind === "cpus") {
            const cpus = d3.union(groups.keys(), profile.losses.keys());

            return d3
                .sort(
                    cpus,
                    cpu => cpu.detail,
                    cpu => Number(cpu.name),
                )
                .map(cpu => ({
                    title: `CPU ${ownerTitle(cpu)}`,
                    node: groups.get(cpu),
                    lost: profile.losses.get(cpu)?.lost,
                }));
        }
        if (this.kind === "domains") {
            return heaviest(
                explorer.domains().map(domain => ({
                    title: ownerTitle(domain),
                    node: groups.get(domain),
                    times: profile.domainTimes.get(domain),
                    onclick: () => explorer.toggleDomain(domain),
                })),
            );
        }
        return heaviest(
            [...groups].flatMap(([domain, group]) =>
                cube
                    .children(group)
                    .filter(node => ever[node] > 0)
                    .map(node => {
                        const {name, detail, isRest, mode} = cube.labels[node];
                        const which = isRest ? MODES[mode] : detail === UNKNOWN ? "" : detail;

                        return {
                            title: `${name} ${which} · ${ownerTitle(domain)}`,
                            node,
                            onclick: () => explorer.zoomToTask(domain, name),
                        };
                    }),
            ),
        );
    }

    show() {
        const {profile, filter} = this.explorer;
        const cube = (this.cube = this.kind === "cpus" ? profile.cubes.cpus : profile.cubes.tasks);
        const word = byId("lane-search").value.toLowerCase();
        const losses = [...profile.losses.values()];
        const lost = d3.range(this.side.buckets).map(at => d3.sum(losses, track => track.lost[at]));
        const style = getComputedStyle(this.box);
        const overview = byId("overview");

        this.colours = [...MODES, "waiting"].map(name => style.getPropertyValue(`--${name}`));
        this.weights = cube.sum(WEIGHT, filter);
        this.lanes = this.listLanes(cube).filter(lane => lane.title.toLowerCase().includes(word));
        this.list.firstChild.style.height = `${this.lanes.length * LANE_HEIGHT}px`;
        this.list.firstChild.replaceChildren();
        this.rows.clear();
        this.width = Math.max(
            1,
            overview.clientWidth -
                d3.sum(["name", "share"], part =>
                    parseInt(style.getPropertyValue(`--${part}-width`)),
                ),
        );
        overview.replaceChildren(this.makeRow({title: "All", node: ROOT, lost}, OVERVIEW_HEIGHT));
        this.showRows();
        this.showTicks();
        this.showSpan(filter);
        byId("lost-key").hidden = !losses.length;
        byId("waiting-key").hidden = !profile.domainTimes.size || this.kind !== "domains";
        byId("timeline-note").textContent = this.note();
    }

    note() {
        const {cube, kind} = this;

        if (kind === "cpus" && cube.foldedBelow && this.explorer.filter.domain)
            return "To keep this page small, a CPU on which the domain seldom ran shows nothing.";
        if (
            kind === "tasks" &&
            cube
                .children(ROOT)
                .some(domain => cube.children(domain).some(node => cube.labels[node].isRest))
        )
            return "To keep this page small, each domain's lightest tasks share the lanes [rare].";
        return "";
    }

    showRows() {
        const first = Math.max(0, Math.floor(this.list.scrollTop / LANE_HEIGHT) - 1);
        const end = Math.min(this.lanes.length, first + LANES_IN_VIEW);

        for (const [index, row] of this.rows) {
            if (index < first || index >= end) {
                row.remove();
                this.rows.delete(index);
            }
        }
        // In the order of the lanes, which the Tab key follows.
        for (let index = end - 1; index >= first; index--) {
            if (this.rows.has(index)) continue;

            const row = this.makeRow(this.lanes[index], LANE_HEIGHT);

            row.style.top = `${index * LANE_HEIGHT}px`;
            this.list.firstChild.insertBefore(row, this.rows.get(index + 1) ?? null);
            this.rows.set(index, row);
        }
    }

    makeRow(lane, height) {
        const share = formatShare(ratio(this.weights[lane.node] ?? 0, this.weights[ROOT]));
        const name = lane.onclick ? link(lane.title, lane.onclick) : lane.title;

        lane.byMode = MODES.map(() => new Float64Array(this.side.buckets));
        if (lane.node !== undefined) {
            this.cube.eachCell(
                lane.node,
                this.explorer.filter,
                (mode, bucket, weight) => (lane.byMode[mode][bucket] += weight),
            );
        }
        return element(
            "div",
            {className: "lane"},
            element("span", {title: lane.title}, name),
            element(
                "div",
                {className: "plot", lane},
                this.plot(lane, height),
                ...this.losses(lane),
            ),
            element("span", {}, share),
        );
    }

    /** A lane is as high as its peak; with the timer, at least one CPU's worth. */
    plot(lane, laneHeight) {
        const {buckets, isTimer, widthNs} = this.side;
        const width = Math.round(this.width * devicePixelRatio);
        const height = Math.round((laneHeight - 2) * devicePixelRatio);
        const canvas = element("canvas", {width, height});
        const context = canvas.getContext("2d");
        const totals = d3.range(buckets).map(at => d3.sum(lane.byMode, weights => weights[at]));
        const waitingNs = lane.times?.waitingUs.map(us => us * 1000) ?? [];
        const peak = d3.max(isTimer ? [...totals, ...waitingNs, widthNs] : [...totals, 1]);
        const waitingPeak = isTimer ? peak : d3.max([...waitingNs, widthNs]);
        const edge = bucket => Math.round((bucket * width) / buckets);

        for (let bucket = 0; bucket < buckets; bucket++) {
            const left = edge(bucket),
                size = edge(bucket + 1) - left;
            let top = height;

            lane.byMode.forEach((weights, mode) => {
                const rise = (weights[bucket] / peak) * height;

                context.fillStyle = this.colours[mode];
                context.fillRect(left, (top -= rise), size, rise);
            });
            if (waitingNs[bucket] > waitingPeak / height / 2) {
                context.fillStyle = this.colours.at(-1);
                context.fillRect(
                    left,
                    (1 - waitingNs[bucket] / waitingPeak) * (height - 1),
                    size,
                    1.5 * devicePixelRatio,
                );
            }
        }
        return canvas;
    }

    percentAt(bucket) {
        return `${(100 * bucket) / this.side.buckets}%`;
    }

    losses({lost = []}) {
        const marks = [];

        for (let from = 0, to = 0; from < lost.length; from = ++to) {
            while (lost[to] > 0) to++;
            if (to > from) {
                const style = {left: this.percentAt(from), width: this.percentAt(to - from)};

                marks.push(element("div", {kind: "lost", style}));
            }
        }
        return marks;
    }

    showTicks() {
        const ends = [0, this.side.buckets].map(bucket => bucketSeconds(this.side, bucket));
        const scale = d3.scaleLinear(ends, [0, this.width]);
        const count = Math.max(2, this.width / 110);
        const ticks = scale
            .ticks(count)
            .map(seconds =>
                element(
                    "span",
                    {style: {left: `${scale(seconds)}px`}},
                    `${scale.tickFormat(count)(seconds)} s`,
                ),
            );

        byId("ticks").replaceChildren(element("div", {}, ...ticks));
    }

    showSpan({from, to}) {
        const veil = byId("veil");

        veil.hidden = from === 0 && to === this.side.buckets;
        veil.style.width = `${this.width}px`;
        veil.firstChild.style.width = this.percentAt(from);
        veil.lastChild.style.width = this.percentAt(this.side.buckets - to);
    }

    bucketAt(event) {
        const {left, width} = this.box.querySelector(".plot").getBoundingClientRect();
        const bucket = Math.floor(((event.clientX - left) / width) * this.side.buckets);

        return Math.max(0, Math.min(bucket, this.side.buckets - 1));
    }

    draggedSpan(event) {
        const [from, last] = d3.extent([this.drag.bucket, this.bucketAt(event)]);

        return {from, to: last + 1};
    }

    startDrag(event) {
        if (event.button !== 0 || !event.target.closest(".plot")) return;
        this.drag = {bucket: this.bucketAt(event), x: event.clientX};
        this.box.setPointerCapture(event.pointerId);
    }

    move(event) {
        const lane = event.target.closest(".plot")?.lane;

        hideTip();
        if (this.drag) this.showSpan(this.draggedSpan(event));
        else if (lane) showTip(event, this.describe(lane, this.bucketAt(event)));
    }

    /** A click selects all of the time. */
    endDrag(event) {
        const span =
            !this.drag || !event
                ? null
                : Math.abs(event.clientX - this.drag.x) < 3
                  ? {from: 0, to: this.side.buckets}
                  : this.draggedSpan(event);

        this.drag = null;
        if (span) this.explorer.change(span);
        else this.showSpan(this.explorer.filter);
    }

    describe(lane, bucket) {
        const {side} = this;
        const cpus = ns => `${(ns / side.widthNs).toFixed(2)} CPUs`;
        const amount = side.isTimer ? cpus : weight => `${formatCount(weight)} events`;
        const waitingUs = lane.times?.waitingUs[bucket];

        return [
            `${lane.title}, ${bucketSeconds(side, bucket)} to ${bucketSeconds(side, bucket + 1)} s`,
            ...lane.byMode.map(
                (weights, mode) => weights[bucket] && `${MODES[mode]}: ${amount(weights[bucket])}`,
            ),
            waitingUs && `waiting for ${cpus(waitingUs * 1000)}`,
            lane.lost?.[bucket] && `lost samples: about ${formatCount(lane.lost[bucket])}`,
        ].filter(Boolean);
    }
}
