import pytest

from tests.cli.running import records, refusal, run


@pytest.mark.parametrize("command", ["search", "find"])
def test_text_gives_hits_with_their_reasons(blind, command, tmp_path):
    db, action_of = blind
    hits = records(command, db.path, "--text", "left kick", "-k", 3)
    assert {action_of[hit["name"]] for hit in hits} == {"kick_left"}
    table = run(command, db.path, "--text", "left kick", "--html", page := tmp_path / "hits.html")
    assert hits[0]["why"] in table.stdout
    assert "moves like" in page.read_text("utf-8")


@pytest.mark.parametrize("command", ["search", "find"])
def test_it_says_what_matches_badly_or_not_at_all(blind, command):
    path = blind[0].path
    assert "Nothing matches well" in run(command, path, "--text", "cartwheel").stderr
    assert "nothing matches 'lefft'" in run(command, path, "--text", "lefft kick").stderr
    assert "are kick" in refusal(command, path, "--text", "kcik")
    assert "quote several words" in refusal(command, path, "--text", "left", "kick", status=2)
    assert "--text" in refusal(command, path, status=2)
