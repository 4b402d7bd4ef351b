from tools.fuzz_readers import consume, furnish, fuzz


def test_the_undamaged_samples_are_read(tmp_path):
    for name, content in furnish(tmp_path, 12).items():
        (tmp_path / name).write_bytes(content)
        consume(tmp_path / name)


def test_damaged_files_give_a_result_or_a_one_line_error(tmp_path):
    outcomes, faults = fuzz(tmp_path, cases=1000, seed=1)
    assert faults == []
    assert min(outcomes["read"], outcomes["refused"]) > 100
