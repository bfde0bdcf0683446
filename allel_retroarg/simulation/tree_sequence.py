"""A genealogy and its markers as a tskit tree sequence."""

import json
from typing import Any

import numpy as np

from allel_retroarg import __version__
from allel_retroarg.errors import require
from allel_retroarg.model.penetrance import Model
from allel_retroarg.simulation.alleles import blocks
from allel_retroarg.simulation.genealogy import Genealogy
from allel_retroarg.simulation.markers import Markers

FORMAT_VERSION = 1


def tree_sequence(
    genealogy: Genealogy, markers: Markers, model: Model, seed: np.random.SeedSequence, metadata: dict[str, Any]
) -> Any:
    """The tree sequence whose genotypes are those that `drop_alleles` gives for this seed.

    Its two populations are the unmutated and the mutated chromosomes. The sites are the markers, with the alleles
    "0" and "1"; a founder's ALT allele is a mutation above it. The disease locus is in the metadata, and is no site.
    """
    tskit = require("tskit", "tskit", "A tree sequence")
    tables = tskit.TableCollection(int(markers.pos[-1]))
    tables.time_units = "generations"
    tables.metadata_schema = tables.populations.metadata_schema = tskit.MetadataSchema.permissive_json()
    mutation_node = genealogy.mutation_node if genealogy.mutation_node >= 0 else None
    tables.metadata = {"format_version": FORMAT_VERSION, "mutation_node": mutation_node, **metadata}
    for name in ("unmutated", "mutated"):
        tables.populations.add_row({"name": name})
    tables.individuals.set_columns(flags=np.zeros(genealogy.samples // 2, np.uint32))
    node = np.arange(len(genealogy.nodes), dtype=np.int32)
    tables.nodes.set_columns(
        flags=(node < genealogy.samples).astype(np.uint32) * tskit.NODE_IS_SAMPLE,
        time=genealogy.nodes["time"],
        population=genealogy.nodes["mutated"],
        individual=np.where(node < genealogy.samples, node // 2, np.int32(tskit.NULL)),
    )
    edges = genealogy.edges
    left, right = (markers.first_bp(edges[end]) - 1 for end in ("left", "right"))
    kept = (edges["parent"] >= 0) & (left < right)
    tables.edges.set_columns(left[kept], right[kept], edges["parent"][kept], edges["child"][kept])
    tables.sites.set_columns(markers.pos - 1, *_states(np.zeros(len(markers), np.int8)))

    sites, nodes = [], []
    for block in blocks(genealogy, markers, model, seed):
        founded = block.parent < 0
        bits = np.flatnonzero(np.unpackbits(block.flips[founded].astype("<u8").view(np.uint8), bitorder="little"))
        sites += [block.first + 64 * block.word[bits >> 6].astype(np.int64) + (bits & 63), block.mutation_marker]
        nodes += [block.child[bits >> 6], edges["child"][block.mutation_edge]]
    site, node = np.concatenate(sites).astype(np.int32), np.concatenate(nodes)
    order = np.lexsort((-node, site))  # nodes are numbered by age, and a mutation must follow those above it
    site, node = site[order], node[order]
    tables.sort()
    tables.build_index()
    _set_mutations(tables, site, node, np.ones(len(site), np.int8))
    tables.compute_mutation_parents()

    # Each mutation flips the allele, so its state is the parity of its depth.
    state, above = np.ones(len(site), np.int8), tables.mutations.parent
    deep = np.flatnonzero(above >= 0)
    ancestor = above[deep]
    while len(deep):
        state[deep] ^= 1
        ancestor = above[ancestor]
        deep, ancestor = deep[ancestor >= 0], ancestor[ancestor >= 0]
    _set_mutations(tables, site, node, state, parent=above)
    record = {"schema_version": "1.0.0", "software": {"name": "allel_retroarg", "version": __version__}}
    tables.provenances.add_row(json.dumps(record | {"parameters": metadata, "environment": {}}))
    return tables.tree_sequence()


def _states(alleles: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return alleles + np.int8(ord("0")), np.arange(len(alleles) + 1, dtype=np.uint64)


def _set_mutations(tables: Any, site: np.ndarray, node: np.ndarray, state: np.ndarray, **more: np.ndarray) -> None:
    text, offsets = _states(state)
    tables.mutations.set_columns(site=site, node=node, derived_state=text, derived_state_offset=offsets, **more)
