"""Load every track in igv.js, in headless Chromium, and compare what it parsed with the result.

    npm install igv
    python -m tests.verification.verify_export node_modules/igv/dist/igv.min.js igv.png [PREFIX]

Without PREFIX the result is made up. The reference is made up either way, so nothing is fetched.
"""

import html
import json
import re
import sys
import tempfile
from base64 import b64encode
from pathlib import Path

import numpy as np
import polars as pl

from allel_retroarg import export
from allel_retroarg.export.summary import called_carriers
from tests.export.browser import chromium
from tests.export.made import AWKWARD_IDS, make_result

ENDINGS = ("lod.bedgraph", "lod.bw", "peaks.bed", "gwas", "scan.gwas", "carriers.bed")
PAGE = """<!DOCTYPE html><meta charset="utf-8"><div id="igv"></div><pre id="out" hidden></pre>
<script src="igv.js"></script>
<script>
const files = %s, [chrom, start, end] = %s;
const file = name => new File([Uint8Array.from(atob(files[name]), c => c.charCodeAt(0))], name);
(async () => {
  const browser = await igv.createBrowser(document.getElementById("igv"), {
    loadDefaultGenomes: false,
    reference: {id: "made-up", format: "chromsizes", url: file("made.chrom.sizes"), wholeGenomeView: false},
    locus: `${chrom}:${start}-${end}`,
  });
  const seen = {};
  for (const name of Object.keys(files).slice(1)) {
    const size = name.endsWith("carriers.bed") ? {height: 450} : name.endsWith("gwas") ? {height: 130} : {};
    const track = await browser.loadTrack({url: file(name), ...size});
    const features = await track.getFeatures(chrom, 0, 2 * end, 1);
    seen[name] = features.map(f => [f.start, f.end, f.value ?? f.score]);
  }
  document.getElementById("out").textContent = JSON.stringify(seen);
})().catch(error => document.getElementById("out").textContent = JSON.stringify({error: String(error)}));
</script>"""


def expected(result, chrom):
    """Each track's (start, end, value) on the contig, 0-based."""
    peaks, start = result.peaks.filter(chrom=chrom), pl.col("pos") - 1
    cells = export.lod_cells(result).filter(chrom=chrom).drop("chrom")
    carriers = called_carriers(result).join(peaks.select("peak"), on="peak").drop_nulls("segment_start")
    return {
        "lod.bedgraph": cells,
        "lod.bw": cells,
        "peaks.bed": peaks.select(pl.col("ci_start") - 1, "ci_end", (100 * pl.col("lod")).clip(0, 1000).round()),
        "gwas": result.single_marker.filter(chrom=chrom).select(start.alias("start"), "pos", "p_asymptotic"),
        "scan.gwas": result.table.filter(chrom=chrom).select(start.alias("start"), "pos", "p_pointwise"),
        "carriers.bed": carriers.select(
            pl.col("segment_start") - 1, "segment_end", (1000 * pl.col("probability")).round()
        ),
    }


def main(igv, screenshot, prefix=None):
    result = export.read_results(prefix) if prefix else make_result(ids=AWKWARD_IDS, people=80)
    chrom = result.peaks["chrom"][0]
    scanned = result.table.filter(chrom=chrom)["pos"]
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        export.write_results(result, folder / "run", figures=False, bigwig=True, gwas=True)
        files = {"made.chrom.sizes": f"{chrom}\t{2 * scanned.max()}\n".encode()}
        files |= {f"run.{ending}": (folder / f"run.{ending}").read_bytes() for ending in ENDINGS}
        encoded = json.dumps({name: b64encode(content).decode() for name, content in files.items()})
        (folder / "igv.js").write_bytes(Path(igv).read_bytes())
        (folder / "igv.html").write_text(PAGE % (encoded, json.dumps([chrom, scanned.min(), scanned.max()])))
        options = "--virtual-time-budget=20000", "--window-size=1400,1150", f"--screenshot={screenshot}"
        dom = chromium((folder / "igv.html").as_uri(), *options).stdout
    seen = json.loads(html.unescape(re.search(r'<pre id="out"[^>]*>(.*?)</pre>', dom, re.S)[1]))
    assert "error" not in seen, seen
    for ending, rows in expected(result, chrom).items():
        got, wanted = (
            np.array(sorted(seen[f"run.{ending}"])),
            np.array(sorted(rows.drop_nulls().fill_nan(None).drop_nulls().rows())),
        )
        np.testing.assert_array_equal(got[:, :2], wanted[:, :2])
        np.testing.assert_allclose(got[:, 2], wanted[:, 2], rtol=1e-6, atol=1e-6)
        print(f"{ending}: igv.js read all {len(got)} features as written")


if __name__ == "__main__":
    main(*sys.argv[1:])
