from bugs_buddy.buggy.scan.watcher import watching


async def test_saved_json_counts_only_if_the_code_names_it(tmp_path):
    (tmp_path / "a.ts").write_text('import rates from "./rates.json";')
    async with watching(tmp_path) as next_saves:
        (tmp_path / "report.json").write_text("{}")
        (tmp_path / "rates.json").write_text("{}")
        assert await next_saves() == {"rates.json"}
