from olaf_core.files import drop_partial_line


def test_half_a_line_is_cut_off(tmp_path):
    (tmp_path / "lines").write_text('{"a": 1}\n{"a"')
    drop_partial_line(tmp_path / "lines")
    assert (tmp_path / "lines").read_text() == '{"a": 1}\n'
