// SPDX-License-Identifier: GPL-2.0-or-later
// The page of two recordings. A cube's first buckets are the old one's, and the rest the new one's.

const OLD = 0,
    NEW = 1;
const FALSE_ALARM_RISK = 0.01; // That any frame of two like recordings gets a colour.
const FEWEST_TESTED_SAMPLES = 10;

/** Each node's share on both sides, and whether the two differ by more than noise. */
class Changes {
    constructor(cube, sides, domain) {
        const edges = [0, sides[OLD].buckets, sides[OLD].buckets + sides[NEW].buckets];

        this.cube = cube;
        this.filters = [OLD, NEW].map(side => ({from: edges[side], to: edges[side + 1], domain}));
        this.samples = this.filters.map(filter => cube.sum(SAMPLES, filter));
        this.weights = this.filters.map(filter => cube.sum(WEIGHT, filter));

        const tested = cube.nodesWhere(
            (_, node) => this.samples[OLD][node] + this.samples[NEW][node] >= FEWEST_TESTED_SAMPLES,
        );
        // A bound on the normal distribution's tails, with the risk shared among the tests.
        const errors = Math.sqrt(2 * Math.log(tested.length / FALSE_ALARM_RISK));
        const suspects = tested.filter(node => this.countingErrors(node) > errors);
        const series = this.seriesOf(suspects, edges.at(-1));

        this.real = new Set(
            suspects.filter(
                node =>
                    Math.abs(this.change(node)) >
                    errors * Math.sqrt(this.changeVariance(series, node)),
            ),
        );
    }

    share(side, node) {
        return ratio(this.weights[side][node], this.weights[side][ROOT]);
    }

    change(node) {
        return this.share(NEW, node) - this.share(OLD, node);
    }

    /**
     * The change in standard errors, if samples were independent. The pooled test errs when one
     * side has few samples in all, and the arcsine test when a share is 0, so both must agree.
     */
    countingErrors(node) {
        const counts = this.samples.map(samples => samples[ROOT]);
        const pooled =
            d3.sum([OLD, NEW], side => this.share(side, node) * counts[side]) / d3.sum(counts);
        const angle = side => 2 * Math.asin(Math.sqrt(this.share(side, node)));

        return (
            Math.min(
                Math.abs(this.change(node)) / Math.sqrt(pooled * (1 - pooled)),
                Math.abs(angle(NEW) - angle(OLD)),
            ) / Math.sqrt(1 / counts[OLD] + 1 / counts[NEW])
        );
    }

    /** For the root and each of the nodes, which are in order, its weight in each bucket. */
    seriesOf(nodes, bucketCount) {
        const {cube} = this;
        const series = new Map([ROOT, ...nodes].map(node => [node, new Float64Array(bucketCount)]));
        const nearest = [series.get(ROOT)];

        for (let node = 1; node < cube.size; node++) {
            nearest.push(series.get(node) ?? nearest[cube.parents[node]]);
            if (cube.passes(node, this.filters[OLD])) {
                for (let cell = cube.starts[node]; cell < cube.starts[node + 1]; cell++)
                    nearest[node][cube.buckets[cell]] += cube.values[WEIGHT][cell];
            }
        }
        for (const node of nodes.toReversed())
            series.get(node).forEach((weight, at) => (nearest[cube.parents[node]][at] += weight));
        return series;
    }

    /** The variance of a share, by how it jumps from bucket to bucket. A slow drift adds little. */
    burstVariance(series, node, side) {
        const {from, to} = this.filters[side];
        const excess = at => series.get(node)[at] - this.share(side, node) * series.get(ROOT)[at];
        const jump = d3.mean(d3.range(from + 1, to), at => (excess(at) - excess(at - 1)) ** 2) ?? 0;

        return ((to - from) * jump) / 2 / this.weights[side][ROOT] ** 2;
    }

    /** One side may have missed a rare burst, so both are taken to be as bursty as the worse. */
    changeVariance(series, node) {
        const counts = this.samples.map(samples => samples[ROOT]);

        return (
            d3.max([OLD, NEW], side => this.burstVariance(series, node, side) * counts[side]) *
            (1 / counts[OLD] + 1 / counts[NEW])
        );
    }

    verdict(node) {
        return !this.real.has(node)
            ? "within noise"
            : !this.samples[OLD][node]
              ? "new"
              : !this.samples[NEW][node]
                ? "vanished"
                : d3.format("+.0%")(this.share(NEW, node) / this.share(OLD, node) - 1);
    }

    kind(node) {
        return !this.real.has(node) ? "same" : this.change(node) > 0 ? "more" : "less";
    }
}

const formatPoints = change => `${d3.format("+.2f")(100 * change)} points`;

class Comparer {
    constructor() {
        this.flame = new Flame();
        this.shownSide = NEW;
        document.body.classList.add("compares");
        byId("domain").onchange = () => this.compare();
        offerChoices(byId("widths"), String(NEW), side => {
            this.shownSide = Number(side);
            this.show();
        });
    }

    open(profile) {
        const {stacks} = profile.cubes;

        this.profile = profile;
        offerDomains(stacks.children(ROOT).map(node => stacks.labels[node]));
        this.compare();
    }

    compare() {
        const {cubes, sides, labels} = this.profile;
        const domain = labels[byId("domain").value];

        this.stacks = new Changes(cubes.stacks, sides, domain);
        this.functions = new Changes(cubes.functions, sides, domain);
        this.show();
    }

    show() {
        const [before, after] = this.stacks.samples.map(samples => formatCount(samples[ROOT]));

        byId("total").textContent = `${before} old and ${after} new samples`;
        this.showFlame(this.stacks);
        this.showFunctions(this.functions);
    }

    showFlame(changes) {
        const {cube, samples, real} = changes;
        const weights = changes.weights[this.shownSide];
        const largest = d3.max(real, node => Math.abs(changes.change(node)));
        const missing = d3.sum(real, node =>
            !weights[node] && weights[cube.parents[node]] ? Math.abs(changes.change(node)) : 0,
        );
        const [fate, other] = this.shownSide === NEW ? ["vanished", "Old"] : ["are new", "New"];

        this.flame.show({
            cube,
            weights,
            figures: node => [
                ...["old", "new"].map(
                    (name, side) =>
                        `${name}: ` +
                        `${formatShare(changes.share(side, node))}, ${formatCount(samples[side][node])} samples`,
                ),
                `${formatPoints(changes.change(node))} (${changes.verdict(node)})`,
            ],
            paint: (node, frame) => {
                const strength = Math.sqrt(ratio(Math.abs(changes.change(node)), largest));

                frame.dataset.kind = changes.kind(node);
                frame.style.setProperty("--strength", `${Math.min(100, 35 + 65 * strength)}%`);
            },
        });
        byId("flame-note").textContent =
            (!missing
                ? ""
                : `Frames that ${fate} make up ${formatShare(missing)} of the ${other.toLowerCase()} ` +
                  `profile. Choose “${other} profile” to see them. `) +
            cube.foldingNote(weights, FOLDED_FRAMES);
    }

    showFunctions(changes) {
        const {cube} = changes;
        const size = node => Math.abs(changes.change(node));
        const rows = d3.sort(
            [...changes.real].filter(node => cube.labels[node].isCode),
            node => -size(node),
        );

        showTable(
            "functions",
            [
                numberColumn("Change", formatPoints, node => changes.change(node)),
                barColumn(node => [[changes.kind(node), size(node) / size(rows[0])]]),
                numberColumn("Old", formatShare, node => changes.share(OLD, node)),
                numberColumn("New", formatShare, node => changes.share(NEW, node)),
                {title: "Relative", cell: node => changes.verdict(node), className: "number"},
                ...codeColumns(cube, "Function", label => this.flame.find(label)),
                ...ownerColumns(cube),
            ],
            rows,
            "None changed by more than noise.",
        );
        byId("functions-note").textContent = cube.foldingNote(
            changes.weights[this.shownSide],
            FOLDED_ROWS,
        );
    }
}
