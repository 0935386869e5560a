"""Formats that pusu recognises but doesn't read, each with a way to convert it."""

import re

from pusu.base.errors import PusuError
from pusu.base.translation import sentences, tr, translatable


def _pandas(read: str) -> str:
    return f'pandas.{read}.to_csv("data.csv", index=False)'


_ESTIMATOR = "pusu.sklearn.NaiveBayes().fit"
_SAVE = translatable("Save its table as CSV.")
# A pattern for the first bytes, the format's name, and the way out: a sentence, or a command that converts it.
_BINARY = [
    (rb"ARROW1|FEA1", "Feather", _pandas("read_feather(FILE)")),
    (rb"ORC[\x00-\x1f]", "ORC", _pandas("read_orc(FILE)")),
    (rb"Obj\x01", "Avro", 'polars.read_avro(FILE).write_parquet("data.parquet")'),
    (rb"\x89HDF", "HDF5", _pandas("read_hdf(FILE)")),
    (rb"\x93NUMPY", "NumPy", _pandas("DataFrame(numpy.load(FILE))")),
    (
        rb"\x80(?:[\x04\x05]\x95|[\x02\x03][c}\]])",
        "pickle",
        translatable("If you trust it, load it and save its table as CSV."),
    ),
    (rb"\$FL[23]@", "SPSS", _pandas("read_spss(FILE)")),
    (rb"<stata_dta>|[\x71-\x73][\x01\x02]\x01\x00", "Stata", _pandas("read_stata(FILE)")),
    (rb"\x00{12}\xc2\xea\x81\x60|HEADER RECORD\*{7}", "SAS", _pandas("read_sas(FILE)")),
    (rb"RD[XA][23]\n|X\n\x00\x00\x00[\x02\x03]", "R", 'write.csv(x, "data.csv", row.names = FALSE)'),
    (rb"MATLAB \d", "MATLAB", 'writetable(t, "data.csv")'),
    (rb".{8}DUCK.{4}\x00{4}", "DuckDB", """duckdb FILE "COPY NAME TO 'data.parquet'\""""),
    (rb"\x00\x01\x00\x00Standard (?:Jet|ACE)", "Access", _SAVE),
    (rb"%PDF-", "PDF", translatable("Save its text as a .txt file.")),
    (rb"\x89PNG|\xff\xd8\xff|GIF8[79]a", translatable("image"), translatable("pusu reads tables and text.")),
    (rb"7z\xbc\xaf|Rar!\x1a|.{257}ustar[\x00 ]", translatable("archive"), translatable("Unpack it first.")),
]
_TEXT = [
    (
        rb"(?:#.*\s+)*(?:[-+]?\d[-+\d.,e]*(?:[ \t]+(?:qid|\d+):[-+\d.e]+)+[ \t]*(?:#.*)?(?:[\r\n]+|$)){2}",
        "libsvm",
        f"{_ESTIMATOR}(*sklearn.datasets.load_svmlight_file(FILE))",
    ),
    (rb"%%MatrixMarket", "Matrix Market", f"{_ESTIMATOR}(scipy.io.mmread(FILE), y)"),
    (rb"(?i)\s*<(?:!doctype html|html|table)\b", "HTML", _pandas("read_html(FILE)[0]")),
    (rb"\s*<\?xml\b", "XML", _pandas("read_xml(FILE)")),
    (rb"From \S+ +\w{3} \w{3} +\d+ \d\d:\d\d", "mbox", translatable("Read it with pusu mail.")),
]


def refuse_known_binary(name: str, start: bytes) -> None:
    for pattern, format, remedy in _BINARY:
        if re.match(pattern, start, re.DOTALL):
            raise unsupported(name, format, remedy)


def refuse_known_text(name: str, start: bytes) -> None:
    for pattern, format, remedy in _TEXT:
        if re.match(pattern, start):
            raise unsupported(name, format, remedy)


def unsupported(name: str, format: str, remedy: str) -> PusuError:
    problem = tr("{file} is in {format} format, which pusu doesn't read as a table.", file=name, format=tr(format))
    return PusuError(sentences(problem, tr(remedy) if remedy.endswith(".") else tr("Use: {command}", command=remedy)))
