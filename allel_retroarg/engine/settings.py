"""What a result records of how it was made, and the digests that tell whether two scans were made alike."""

import json
from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

import numpy as np

from allel_retroarg import __version__
from allel_retroarg.digest import digest
from allel_retroarg.engine.options import ScanOptions
from allel_retroarg.errors import InputError, is_whole
from allel_retroarg.methods.protocol import Method
from allel_retroarg.model.study import Study
from allel_retroarg.null.fit import Null
from allel_retroarg.null.relatedness import Relatedness

_AFTER_THE_CHUNKS = ("refine", "fine_map")


def settings_of(study: Study, method: Method, null: Null, options: ScanOptions) -> dict[str, Any]:
    """JSON values. Fingerprints agree just when the same people's phenotypes are compared within the same groups."""
    phenotype, people = study.phenotype, len(study.samples)
    cases = int(phenotype.values.sum()) if phenotype.kind == "binary" else None
    groups = (null.unadjusted or null.relabellings).strata
    return {
        "method": options.method,
        "window": getattr(method, "window", None),
        "model": None if options.model is None else json.loads(json.dumps(asdict(options.model))),
        "subsets": _describe_subsets(options.subsets, study),
        "permutations": int(options.permutations),
        "fingerprint": digest(__version__, study.samples, *vars(phenotype).values(), groups, study.kinship is False),
        "refine": int(options.refine),
        "fine_map": bool(options.fine_map),
        "condition": null.conditions,
        "people": people,
        "cases": cases,
        "controls": None if cases is None else people - cases,
        "people_dropped": _people_dropped(study),
        "trait_kind": phenotype.kind,
        "covariates": 0 if phenotype.covariates is None else phenotype.covariates.shape[1],
        "strata": 0 if phenotype.strata is None else int(phenotype.strata.max()) + 1,
    }


def checkpoint_key(settings: Sequence[dict[str, Any]], options: ScanOptions, relatedness: Relatedness | None) -> str:
    """The digest of all that a chunk's scores depend on, but for its own markers and the seed."""
    shared = [{name: value for name, value in one.items() if name not in _AFTER_THE_CHUNKS} for one in settings]
    frequencies = None if options.allele_frequency is None else np.asarray(options.allele_frequency, np.float64)
    sample, given = (relatedness.sample, relatedness.given) if relatedness else (None, None)
    return digest(shared, frequencies, given, *((sample.values, sample.edges) if sample else ()))


def _describe_subsets(subsets: Any, study: Study) -> int | str | None:
    """Their size, or the digest of a collection."""
    if subsets is None or is_whole(subsets):
        return None if subsets is None else int(subsets)
    if _people_dropped(study) and study.given is not None:
        raise InputError("The subsets number the samples, but some lack a value and are left out. Remove them first.")
    return digest([[int(person) for person in subset] for subset in subsets])


def _people_dropped(study: Study) -> int:
    return sum(map(len, study.audit.get("people", {}).get("dropped", {}).values()))
