import gzip
import io

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rkhs_fast.tables.messages import InputError
from rkhs_fast.tables.reading import read_tables
from rkhs_fast.tables.samples import Selection, prepare_samples
from rkhs_fast.tables.table import ReadOptions


def sound_files():
    frame = pd.DataFrame({"id": range(8), "u": np.arange(8) % 5 + 0.25, "k": list("xy") * 4})
    np.save(records := io.BytesIO(), frame.to_records(index=False, column_dtypes={"k": "U1"}))
    return [
        frame.to_csv(index=False).encode(),
        frame.to_csv(sep=";", decimal=",").encode(),
        frame.to_csv(sep=" ", header=False).encode(),
        frame.to_csv(sep="\t", quoting=1).encode(),
        gzip.compress(frame.to_csv().encode(), mtime=0),
        frame.to_parquet(),
        records.getvalue(),
        b"+1 1:2 3:.5\n-1 2:1\n" * 3,
    ]


_PIECES = [*'",;\t \n\r\0#:.-_٣', "", "NA", "1e400", "1,250", "1.250", "Total", "9" * 5000]
_EDITS = st.tuples(
    st.integers(0, 999),
    st.sampled_from([0, 1, 1, 5, 10_000]),
    st.sampled_from([*map(str.encode, _PIECES), b"\xff"]),
)


@settings(derandomize=True, deadline=None, max_examples=80)
@given(st.sampled_from(sound_files()), st.lists(_EDITS, min_size=1, max_size=3), st.booleans())
def test_a_damaged_file_gives_finite_numbers_or_a_message(tmp_path_factory, content, edits, drop):
    for thousandths, cut, piece in edits:
        at = thousandths * len(content) // 1000
        content = content[:at] + piece + content[at + cut :]
    path = tmp_path_factory.getbasetemp() / "damaged"
    path.write_bytes(content)
    found = numbers_or_message(path, drop)
    if isinstance(found, str):
        assert "damaged" in found or found.startswith("no column can be used")
    else:
        assert np.isfinite(found).all()


@pytest.mark.parametrize("content", sound_files(), ids=range(8))
def test_a_sound_file_gives_all_its_rows(content, tmp_path):
    (path := tmp_path / "sound").write_bytes(content)
    assert numbers_or_message(path, drop=False).shape[0] == (6 if b"1:2" in content else 8)


def numbers_or_message(path, drop):
    try:
        tables = read_tables([str(path)], [ReadOptions()])
        samples = prepare_samples(tables, Selection(drop_missing=drop))
        return samples.schema.encode(samples.tables)
    except InputError as error:
        return str(error)
