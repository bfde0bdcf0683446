import gzip

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from allel_retroarg.errors import InputError
from allel_retroarg.export.figures.window import Window
from allel_retroarg.readers.genes import read_genes


def tabbed(text):
    return "".join(line.strip().replace(" | ", "\t") + "\n" for line in text.strip().splitlines())


GFF3 = tabbed("""
    ##gff-version 3
    20 | . | chromosome | 1 | 64444167 | . | . | . | ID=chromosome:20
    20 | . | exon | 101 | 200 | . | + | . | Parent=t1,t2
    20 | . | gene | 101 | 900 | . | + | . | ID=gene:g1;Name=ØNE;biotype=protein_coding
    20 | . | mRNA | 101 | 900 | . | + | . | ID=t1;Parent=gene:g1;Name=ONE-201
    20 | . | mRNA | 101 | 250 | . | + | . | ID=t2;Parent=gene:g1;Name=ONE-202
    20 | . | exon | 151 | 250 | . | + | . | Parent=t2
    20 | . | exon | 801 | 900 | . | + | . | Parent=t1
    20 | . | CDS | 121 | 200 | . | + | 0 | ID=c1;Parent=t1
    ###
    20 | . | ncRNA_gene | 1000001 | 1000500 | . | - | . | ID=g2;Name=00%37
    20 | . | lnc_RNA | 1000001 | 1000500 | . | - | . | ID=t3;Parent=g2
    20 | . | exon | 1000001 | 1000500 | . | - | . | Parent=t3
    20 | . | biological_region | 5 | 50 | . | + | . | logic_name=cpg
    ##FASTA
    >20
    ACGT
""")
GTF = tabbed("""
    #!genome-build made-up
    20 | . | exon | 101 | 200 | . | + | . | gene_id "g1"; transcript_id "t1"; gene_name "ØNE";
    20 | . | CDS | 121 | 200 | . | + | 0 | gene_id "g1"; transcript_id "t1";
    20 | . | exon | 801 | 900 | . | + | . | gene_id "g1"; transcript_id "t1";
    20 | . | exon | 151 | 250 | . | + | . | gene_id "g1"; transcript_id "t2";
    20 | . | exon | 1000001 | 1000500 | . | - | . | gene_id "007"; transcript_id "t3"; havana_gene "other";
""")
BED = tabbed("""
    track name=genes
    20 | 1000000 | 1000500 | 007 | 0 | - | 1000500 | 1000500 | 0 | 1 | 500 | 0
    20 | 100 | 900 | ØNE | 0 | + | 120 | 200 | 0 | 2 | 100,100, | 0,700,
    20 | 150 | 250 | ØNE | 0 | + | 150 | 150 | 0 | 1 | 100, | 0,
""")
GENES = [
    ("20", 101, 900, "ØNE", "+", True, [101, 801], [250, 900], None),
    ("20", 1_000_001, 1_000_500, "007", "-", False, [1_000_001], [1_000_500], None),
]


def read(folder, content):
    (folder / "genes").write_bytes(content.encode() if isinstance(content, str) else content)
    return read_genes(folder / "genes")


def quoted(text):
    cells = ([cell.replace('"', '""') for cell in line.split("\t")] for line in text.split("##FASTA")[0].splitlines())
    return "".join('"' + '"\t"'.join(row) + '"\n' for row in cells)


SAVED = {
    "plain": lambda text: text,
    "gzip": lambda text: gzip.compress(text.encode()),
    "crlf and a byte-order mark": lambda text: "\ufeff" + text.replace("\n", "\r\n"),
    "utf-16": lambda text: text.encode("utf-16"),
    "windows-1252": lambda text: text.encode("cp1252"),
    "blank lines": lambda text: text.replace("\n", "\n\t\t\n").rstrip(),
    "quoted": quoted,
}


@pytest.mark.parametrize("text", [GFF3, GTF, BED], ids=["gff3", "gtf", "bed"])
@pytest.mark.parametrize("saved", SAVED)
def test_every_format_gives_the_same_genes(tmp_path, text, saved):
    assert read(tmp_path, SAVED[saved](text)).rows() == GENES


@pytest.mark.parametrize(
    ("text", "name"),
    [
        ("chr1  999999   2000000 A\n", "A"),
        ("chrom\tchromStart\tchromEnd\tname\nchr1\t999,999\t2e+06\tmy gene\n", "my gene"),
        ("chr1\t999999\t2000000\n", "1000000-2000000"),
    ],
)
def test_a_short_bed(tmp_path, text, name):
    assert read(tmp_path, text).rows() == [("chr1", 1_000_000, 2_000_000, name, ".", True, [], [], None)]


def test_distant_copies_of_a_gene_stay_apart(tmp_path):
    line = '1\t.\texon\t{0}\t{0}\t.\t+\t.\tgene_id "U6"; transcript_id "t{0}";\n'
    assert read(tmp_path, line.format(5) + line.format(9_000_000))["end"].to_list() == [5, 9_000_000]


def test_refseq_accessions_answer_to_the_chromosomes_name(tmp_path):
    region = "20\t.\tregion\t1\t9\t.\t+\t.\tID=r;chromosome=20;genome=chromosome\n"
    genes = read(tmp_path, (region + GFF3).replace("20\t.", "NC_000020.11\t."))
    for name in ("chr20", "20", "NC_000020.11"):
        assert Window(name, 1, 101).genes(genes)["name"].to_list() == ["ØNE"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("# nothing\n", "has no genes"),
        ("20,100,900,A\n", "line 1: '20,100,900,A' is not GFF3, GTF or BED"),
        ("20\t100\t900\n20\t100\n", "line 2: has fewer than 3 columns"),
        ("20\t100\t1.23E+06\n", "line 1: '100' to '1.23E\\+06' is not a range"),
        ("20\t900\t100\n", "line 1: the start, 900, is after the end"),
        (BED.replace("0,700,", "0,"), "line 3: has unequal numbers"),
        (GTF[: GTF.rindex("\t-")], "line 6: has fewer than 8 columns"),
        ("20\t.\trepeat\t1\t9\t.\t+\t.\tID=r\n", "has no gene, transcript, exon or CDS"),
    ],
)
def test_a_bad_file_is_refused_with_its_line(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, text)


@settings(derandomize=True, deadline=None, max_examples=150, database=None)
@given(
    text=st.sampled_from([GFF3, GTF, BED]),
    edits=st.lists(st.tuples(st.floats(0, 1), st.integers(0, 30), st.text('\t\n ;=",{}-9e.%', max_size=3)), max_size=3),
)
def test_a_damaged_file_gives_genes_or_a_message(tmp_path_factory, text, edits):
    for place, cut, inserted in edits:
        at = int(place * len(text))
        text = text[:at] + inserted + text[at + cut :]
    try:
        genes = read(tmp_path_factory.mktemp("genes"), text)
    except InputError as error:
        assert "genes" in str(error)
    else:
        assert (genes["start"] <= genes["end"]).all() and not genes["name"].has_nulls()
