from itertools import product

from fasta import read_fasta

AMINO_ACIDS = "FFLLSSSSYY**CC*WLLLLPPPPHHQQRRRRIIIMTTTTNNKKSSRRVVVVAAAADDEEGGGG"
CODE = dict(zip(map("".join, product("TCAG", repeat=3)), AMINO_ACIDS, strict=True))


def opposite_strand(dna):
    """The reverse complement."""
    return dna.translate(str.maketrans("ACGT", "TGCA"))[::-1]


def translate(dna):
    """The amino acids before the first stop codon, or None if no stop is reached."""
    protein = ""
    for at in range(0, len(dna) - 2, 3):
        acid = CODE[dna[at : at + 3]]
        if acid == "*":
            return protein
        protein += acid
    return None


def proteins(text):
    """For each record, the sorted distinct proteins that start at any ATG on either strand."""
    result = {}
    for name, dna in read_fasta(text).items():
        found = set()
        for strand in (dna, opposite_strand(dna)):
            found.update(translate(strand[at:]) for at in range(len(strand)) if strand.startswith("ATG", at))
        result[name] = sorted(found - {None})
    return result
