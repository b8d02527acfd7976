// SPDX-License-Identifier: GPL-2.0-or-later
// The page of one recording: a filter, and the views that follow it.

class Explorer {
    constructor() {
        this.flame = new Flame();
        this.timeline = new Timeline(this);
        byId("domain").onchange = ({target}) =>
            this.change({domain: this.profile.labels[target.value] ?? null});
        byId("from").onchange = byId("to").onchange = ({target}) => this.takeTime(target);
        byId("reset").onclick = () => this.change(this.wholeFilter());
        this.modeButtons = MODES.map((kind, mode) =>
            element("button", {
                kind,
                className: "key",
                title: "Show or hide the samples of this mode",
                onclick: () =>
                    this.change({modes: this.filter.modes.with(mode, !this.filter.modes[mode])}),
            }),
        );
        byId("modes").append(...this.modeButtons);
        offerChoices(byId("merging"), "apart", choice => {
            this.mergesTasks = choice === "merged";
            this.showFunctions();
        });
    }

    get side() {
        return this.profile.sides[0];
    }

    wholeFilter() {
        return {from: 0, to: this.side.buckets, domain: null, modes: MODES.map(() => true)};
    }

    /** Another event keeps the filter, as far as it can. */
    open(profile) {
        const before = this.filter;
        const seconds = before && [before.from, before.to].map(at => bucketSeconds(this.side, at));
        const hadSpan = before && before.to - before.from < this.side.buckets;
        const {tasks} = profile.cubes;

        this.profile = profile;
        this.allDomains = [
            ...d3.union(
                tasks.children(ROOT).map(node => tasks.labels[node]),
                profile.domainTimes.keys(),
            ),
        ];
        this.filter = this.wholeFilter();
        if (before) {
            this.filter.modes = before.modes;
            this.filter.domain =
                this.allDomains.find(
                    domain => before.domain && ownerTitle(domain) === ownerTitle(before.domain),
                ) ?? null;
        }
        if (hadSpan) {
            this.filter.from = Math.min(this.edgeNear(seconds[0]), this.side.buckets - 1);
            this.filter.to = Math.max(this.edgeNear(seconds[1]), this.filter.from + 1);
        }
        offerDomains(this.allDomains);
        document.body.classList.toggle("has-ibs", "instructions" in profile.cubes);
        this.show();
    }

    edgeNear(seconds) {
        const {firstNs, widthNs, buckets} = this.side;

        return Math.max(0, Math.min(Math.round((seconds * 1e9 - firstNs) / widthNs), buckets));
    }

    /** The other end gives way, and an empty field opens its end. */
    takeTime({id, valueAsNumber}) {
        const {from, to} = this.filter,
            {buckets} = this.side;
        const edge = this.edgeNear(valueAsNumber);

        if (id === "from")
            this.change({from: Math.min(edge || 0, buckets - 1), to: edge >= to ? buckets : to});
        else
            this.change({
                from: edge <= from ? 0 : from,
                to: Math.max(edge >= 0 ? edge : buckets, 1),
            });
    }

    change(changes) {
        Object.assign(this.filter, changes);
        this.show();
    }

    domains() {
        return this.filter.domain ? [this.filter.domain] : this.allDomains;
    }

    toggleDomain(domain) {
        this.change({domain: this.filter.domain === domain ? null : domain});
        byId("domain").focus({preventScroll: true}); // The button that was pressed is gone.
    }

    zoomToTask(domain, comm) {
        const {stacks} = this.profile.cubes,
            {weights} = this.flame.look;
        const group = stacks.children(ROOT).find(node => stacks.labels[node] === domain);
        const task = stacks.children(group).find(node => stacks.labels[node].name === comm);

        this.flame.zoom([task, group].find(node => weights[node] > 0) ?? ROOT);
        this.flame.reveal();
    }

    show() {
        this.showFilter();
        this.timeline.show();
        this.showFlame();
        this.showDomains();
        this.showFunctions();
        if (this.profile.cubes.instructions) this.showIbs();
    }

    /** The weight of each mode, for each domain. */
    weighModes(filter) {
        const {tasks} = this.profile.cubes;
        const weights = tasks.sum(WEIGHT, filter);
        const byDomain = new Map(this.allDomains.map(domain => [domain, MODES.map(() => 0)]));

        for (const node of tasks.nodesWhere(label => label.isRest))
            byDomain.get(tasks.group(node))[tasks.labels[node].mode] += weights[node];
        return byDomain;
    }

    showFilter() {
        const {filter, side} = this;
        const byDomain = [...this.weighModes({...filter, modes: null}).values()];
        const byMode = MODES.map((_, mode) => d3.sum(byDomain, weights => weights[mode]));
        const samples = this.profile.cubes.tasks.sum(SAMPLES, filter)[ROOT];

        byId("domain").value = filter.domain?.index ?? "";
        for (const end of ["from", "to"]) {
            Object.assign(byId(end), {
                min: bucketSeconds(side, 0),
                max: bucketSeconds(side, side.buckets),
                step: side.widthNs / 1e9,
                value: bucketSeconds(side, filter[end]),
            });
        }
        this.modeButtons.forEach((button, mode) => {
            button.hidden = !byMode[mode] && filter.modes[mode];
            button.textContent = `${MODES[mode]} ${d3.format(".1%")(ratio(byMode[mode], d3.sum(byMode)))}`;
            button.setAttribute("aria-pressed", filter.modes[mode]);
        });
        byId("reset").disabled =
            !filter.domain &&
            filter.modes.every(Boolean) &&
            filter.to - filter.from === side.buckets;
        byId("total").textContent = `${formatCount(samples)} samples`;
    }

    showFlame() {
        const cube = this.profile.cubes.stacks;
        const [samples, weights] = [SAMPLES, WEIGHT].map(metric => cube.sum(metric, this.filter));
        const time = node =>
            this.side.isTimer ? `, ${d3.format(",.3~f")(weights[node] / 1e9)} s` : "";

        this.flame.show({
            cube,
            weights,
            figures: node => [
                `${formatShare(weights[node] / weights[ROOT])}, ` +
                    `${formatCount(samples[node])} samples${time(node)}`,
            ],
            paint: (node, frame) => {
                const {isCode, isRest, mode} = cube.labels[node];

                frame.dataset.kind = isCode || isRest ? MODES[mode] : "owner";
            },
        });
        byId("flame-note").textContent = cube.foldingNote(weights, FOLDED_FRAMES);
    }

    showDomains() {
        const {
            filter,
            profile: {domainTimes},
        } = this;
        const modes = this.weighModes(filter);
        const weight = domain => d3.sum(modes.get(domain));
        const domains = d3.sort(this.domains(), domain => -weight(domain));
        const total = d3.sum(domains, weight);
        const seconds = series => domain =>
            domainTimes.has(domain)
                ? d3.sum(domainTimes.get(domain)[series].slice(filter.from, filter.to)) / 1e6
                : NaN;
        const running = seconds("runningUs"),
            waiting = seconds("waitingUs");
        const formatSeconds = value => `${d3.format(",.2f")(value)} s`;

        showTable(
            "domains",
            [
                numberColumn("Share", formatShare, domain => ratio(weight(domain), total)),
                barColumn(domain =>
                    MODES.map((kind, mode) => [
                        kind,
                        ratio(modes.get(domain)[mode], weight(domains[0])),
                    ]),
                ),
                {
                    title: "Domain",
                    cell: domain => link(ownerTitle(domain), () => this.toggleDomain(domain)),
                },
                ...MODES.slice(0, 3).map((name, mode) =>
                    numberColumn(
                        name,
                        formatShare,
                        domain => modes.get(domain)[mode] / weight(domain),
                        "Of the domain's own samples",
                    ),
                ),
                ...(!domainTimes.size
                    ? []
                    : [
                          numberColumn(
                              "Running",
                              formatSeconds,
                              running,
                              "By Xen's account, on all vCPUs",
                          ),
                          numberColumn(
                              "Waiting",
                              formatSeconds,
                              waiting,
                              "Runnable, but without a CPU",
                          ),
                          numberColumn(
                              "Waiting share",
                              formatShare,
                              domain => waiting(domain) / (waiting(domain) + running(domain)),
                              "Of the time in which it wanted to run",
                          ),
                      ]),
            ],
            domains,
        );
    }

    /** Shows a cube's code, heaviest first. */
    showRanking(id, {shareTitle, columns, isMerged}) {
        const cube = this.profile.cubes[id];
        const [samples, weights] = [SAMPLES, WEIGHT].map(metric => cube.sum(metric, this.filter));
        const note = cube.foldingNote(weights, FOLDED_ROWS);

        if (isMerged) [samples, weights].forEach(sums => cube.mergeLeaves(sums));

        const rows = cube
            .nodesWhere((label, node) => label.isCode && samples[node] > 0)
            .sort((a, b) => weights[b] - weights[a] || samples[b] - samples[a]);
        const length = node => ratio(weights[node], weights[rows[0]]);

        showTable(
            id,
            [
                numberColumn(note && isMerged ? "At least" : shareTitle, formatShare, node =>
                    ratio(weights[node], weights[ROOT]),
                ),
                barColumn(node => [[MODES[cube.labels[node].mode], length(node)]]),
                numberColumn("Samples", formatCount, node => samples[node]),
                ...columns,
                ...(isMerged ? [] : ownerColumns(cube)),
            ],
            rows,
        );
        byId(`${id}-note`).textContent = note;
    }

    showFunctions() {
        const cube = this.profile.cubes.functions;

        this.showRanking("functions", {
            shareTitle: "Own share",
            columns: codeColumns(cube, "Function", label => this.flame.find(label)),
            isMerged: this.mergesTasks,
        });
    }

    showIbs() {
        const {instructions, latencies, sources} = this.profile.cubes;
        const [rank, ...figures] = this.side.figures;
        const columns = figures.map(({name, help, part, whole}) => {
            const parts = instructions.sum(part, this.filter);
            const wholes = whole === undefined ? null : instructions.sum(whole, this.filter);

            return numberColumn(
                name,
                formatCount,
                node => parts[node] / (wholes?.[node] ?? 1),
                help,
            );
        });
        const ranges = this.side.latencyRanges;

        this.showRanking("instructions", {
            shareTitle: rank.name,
            columns: [...columns, ...codeColumns(instructions, "Instruction")],
        });
        byId("latencies-title").textContent = sources
            ? "Latency of loads that missed L1"
            : "Latency of fetches";
        this.showHistogram("latencies", latencies, "Cycles", ranges, name =>
            name.replace(/^lat_(\d+)_/, "$1–").replace("–up", " and up"),
        );
        byId("sources-section").hidden = !sources;
        if (sources) this.showHistogram("sources", sources, "Source", [], name => name);
    }

    /** Counts a cube's samples by its members. The classes of `order` come first, even if empty. */
    showHistogram(id, cube, title, order, spell) {
        const samples = cube.sum(SAMPLES, this.filter);
        const members = cube.nodesWhere(
            (_, node) => cube.members[node] === node && samples[node] > 0,
        );
        const counts = d3.rollup(
            members,
            nodes => d3.sum(nodes, node => samples[node]),
            node => cube.labels[node].name,
        );
        const count = name => counts.get(name) ?? 0;
        const names = d3.union(
            order,
            d3.sort(counts.keys(), name => -count(name)),
        );

        showTable(
            id,
            [
                {title, cell: spell, className: "number"},
                numberColumn("Samples", formatCount, count),
                numberColumn("Share", formatShare, name => count(name) / samples[ROOT]),
                barColumn(name => [[null, count(name) / d3.max(counts.values())]]),
            ],
            counts.size ? [...names] : [],
        );
    }
}
