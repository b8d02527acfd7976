// SPDX-License-Identifier: GPL-2.0-or-later
// Unpacks what profile.c, cube.c and describe.c write, and sums it.

const MODES = ["user", "kernel", "xen", "idle", "other"];
const SAMPLES = 0,
    WEIGHT = 1; // The first metrics of each cube.
const ROOT = 0;
const UNKNOWN = "[unknown]";

const fromBase64 = text => {
    const binary = atob(text);
    const bytes = new Uint8Array(binary.length);

    for (let i = 0; i < bytes.length; i++) bytes[i] = binary.charCodeAt(i);
    return bytes;
};

function parseLabel(line, index) {
    const tab = line.indexOf("\t");

    return {
        index,
        isCode: line[0] === "c",
        isRest: line[0] === "r",
        mode: Number(line[1]),
        name: line.slice(2, tab),
        detail: line.slice(tab + 1),
    };
}

const ROOT_LABEL = parseLabel("o4all\t", -1);
const fileName = path => (path.startsWith("[") ? path : path.slice(path.lastIndexOf("/") + 1));
const ownerTitle = label => (label.detail ? `${label.name} (${label.detail})` : label.name);

/** Code without a name goes by its image. */
function frameTitle(label) {
    if (!label.isCode) return ownerTitle(label);
    return label.name === UNKNOWN && label.detail !== UNKNOWN
        ? `${UNKNOWN} in ${fileName(label.detail)}`
        : label.name;
}

class NumberReader {
    constructor(bytes) {
        this.bytes = bytes;
        this.at = 0;
    }

    /** Reads LEB128 numbers. */
    column(Type, count) {
        const bytes = this.bytes,
            values = new Type(count);
        let at = this.at;

        for (let i = 0; i < count; i++) {
            let value = 0,
                scale = 1;

            for (; bytes[at] > 127; scale *= 128) value += (bytes[at++] - 128) * scale;
            values[i] = value + bytes[at++] * scale;
        }
        this.at = at;
        return values;
    }
}

/**
 * A tree in which parents come before their children. A node's cells are those from
 * `starts[node]` up to `starts[node + 1]`, and each has a bucket and a value for each metric.
 */
class Cube {
    constructor(description, numbers, labels) {
        const size = (this.size = description.nodes);
        const steps = numbers.column(Uint32Array, size - 1);
        const labelIndices = numbers.column(Uint32Array, size - 1);

        this.foldedBelow = description.foldedBelow;
        this.labels = [ROOT_LABEL];
        this.parents = new Uint32Array(size);
        this.groups = new Uint32Array(size); // The ancestor right under the root.
        this.members = new Uint32Array(size); // The one under that, or ROOT.
        this.firstChildren = new Uint32Array(size);
        this.nextSiblings = new Uint32Array(size);
        for (let node = 1; node < size; node++)
            this.attach(node, node - steps[node - 1], labels[labelIndices[node - 1]]);
        this.readCells(description, numbers);
    }

    attach(node, parent, label) {
        this.labels.push(label);
        this.parents[node] = parent;
        this.groups[node] = this.groups[parent] || node;
        this.members[node] = parent === ROOT ? ROOT : this.members[parent] || node;
        this.nextSiblings[node] = this.firstChildren[parent];
        this.firstChildren[parent] = node;
    }

    readCells({cells, metrics, usualWeight}, numbers) {
        const counts = numbers.column(Uint32Array, this.size);
        const buckets = (this.buckets = numbers.column(Uint16Array, cells));
        const starts = (this.starts = new Uint32Array(this.size + 1));

        for (let node = 0; node < this.size; node++) {
            starts[node + 1] = starts[node] + counts[node];
            for (let cell = starts[node] + 1; cell < starts[node + 1]; cell++)
                buckets[cell] += buckets[cell - 1];
        }
        this.values = d3.range(metrics).map(() => numbers.column(Float64Array, cells));

        const [samples, weights] = this.values;

        for (let cell = 0; cell < cells; cell++) {
            const distance = Math.floor(weights[cell] / 2);
            const isBelow = weights[cell] !== 2 * distance;

            weights[cell] = samples[cell] * usualWeight + (isBelow ? -distance : distance);
        }
    }

    children(node) {
        const children = [];

        for (let child = this.firstChildren[node]; child; child = this.nextSiblings[child])
            children.push(child);
        return children;
    }

    group(node) {
        return this.labels[this.groups[node]];
    }

    member(node) {
        return this.labels[this.members[node]];
    }

    /** Whether a node's own samples pass a filter's `domain` (a label, or null) and `modes`. */
    passes(node, {domain, modes}) {
        return (
            (!modes || modes[this.labels[node].mode]) &&
            (!domain || (this.isByCpu ? this.member(node) : this.group(node)) === domain)
        );
    }

    /** For each node, its sum with its descendants' over the filter's buckets `from` up to `to`. */
    sum(metric, filter) {
        const {starts, buckets, parents} = this,
            {from, to} = filter;
        const values = this.values[metric],
            sums = new Float64Array(this.size);

        for (let node = this.size - 1; node > ROOT; node--) {
            if (this.passes(node, filter)) {
                for (let cell = starts[node]; cell < starts[node + 1]; cell++) {
                    if (buckets[cell] >= from && buckets[cell] < to) sums[node] += values[cell];
                }
            }
            sums[parents[node]] += sums[node];
        }
        return sums;
    }

    /** Calls `visit(mode, bucket, weight)` for the cells at and under a node, at any time. */
    eachCell(top, filter, visit) {
        if (this.passes(top, filter)) {
            for (let cell = this.starts[top]; cell < this.starts[top + 1]; cell++)
                visit(this.labels[top].mode, this.buckets[cell], this.values[WEIGHT][cell]);
        }
        for (let child = this.firstChildren[top]; child; child = this.nextSiblings[child])
            this.eachCell(child, filter, visit);
    }

    /** Moves the sums of all leaves that have one label to the first of them. */
    mergeLeaves(sums) {
        const firsts = new Map();

        for (const node of this.nodesWhere(label => label.isCode)) {
            const first = firsts.get(this.labels[node]);

            if (first) {
                sums[first] += sums[node];
                sums[node] = 0;
            } else {
                firsts.set(this.labels[node], node);
            }
        }
    }

    nodesWhere(wants) {
        const nodes = [];

        for (let node = 1; node < this.size; node++) {
            if (wants(this.labels[node], node)) nodes.push(node);
        }
        return nodes;
    }

    /** Says how much of `weights` was folded, or nothing if none was. */
    foldingNote(weights, explain) {
        const rests = this.nodesWhere(label => label.isRest);
        const folded = ratio(
            d3.sum(rests, node => weights[node]),
            weights[ROOT],
        );

        this.wholeWeight ??= d3.sum(this.values[WEIGHT]);

        const least = d3.format(".2~p")(Math.min(1, this.foldedBelow / this.wholeWeight));

        return !folded
            ? ""
            : `To keep this page small, ${explain(least, formatShare(folded))} ` +
                  "An export of fewer domains or less time keeps more.";
    }
}

const FOLDED_FRAMES = (least, share) =>
    `frames under ${least} of the whole are folded into [rare] under their callers. ` +
    `${share} of this graph ends in one. The frames that remain have exact totals.`;
const FOLDED_ROWS = (least, share) =>
    `a task's rows under ${least} of the whole are left out: ${share} in all here.`;

async function unpackProfile(text) {
    const stream = new Blob([fromBase64(text)])
        .stream()
        .pipeThrough(new DecompressionStream("deflate"));
    const bytes = new Uint8Array(await new Response(stream).arrayBuffer());
    const end = bytes.indexOf(0);
    const data = JSON.parse(new TextDecoder().decode(bytes.subarray(0, end)));
    const numbers = new NumberReader(bytes.subarray(end + 1));
    const labels = data.labels.map(parseLabel);
    const cubes = Object.fromEntries(
        data.cubes.map(description => [description.name, new Cube(description, numbers, labels)]),
    );
    const series = name => [name, numbers.column(Float64Array, data.sides[0].buckets)];
    const tracks = (indices = [], ...names) =>
        new Map(indices.map(index => [labels[index], Object.fromEntries(names.map(series))]));

    if (cubes.cpus) cubes.cpus.isByCpu = true;
    return {
        labels,
        cubes,
        sides: data.sides,
        losses: tracks(data.losses, "lost"),
        domainTimes: tracks(data.domainTimes, "runningUs", "waitingUs"),
    };
}
