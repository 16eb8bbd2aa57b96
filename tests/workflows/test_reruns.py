"""A rerun is never stale, and does no more than it must."""

import os
import shutil

import pytest

EXTRACTED, COMPUTED = "sub-*/**/*", "work/*/anyway_wf/f*_wf/**/*-*/**/*"


def test_an_unchanged_rerun_computes_and_rewrites_nothing(study, reference):
    assert study.run("--nprocs=2") == reference
    before = [study.stamps(pattern) for pattern in (EXTRACTED, COMPUTED, "group/**/*")]
    assert all(before)
    study.run("--nprocs=2")
    assert [study.stamps(pattern) for pattern in (EXTRACTED, COMPUTED, "group/**/*")] == before


def edit_keeping_size_and_time(study):
    stat = study.file("03", "a").stat()
    study.write("03", seed=99)
    for modality in "ab":
        os.utime(study.file("03", modality), ns=(stat.st_atime_ns, stat.st_mtime_ns))


def swap(study):
    first, second = study.file("01", "a"), study.file("02", "a")
    os.utime(second, ns=(first.stat().st_atime_ns, first.stat().st_mtime_ns))
    spare = first.rename(study.root / "spare")
    second.rename(first)
    spare.rename(second)


def remove(study):
    study.file("05", "b").unlink()


def test_each_change_of_the_input_is_noticed(study):
    results = [study.run()]
    for change in (edit_keeping_size_and_time, swap, remove):
        change(study)
        results.append(study.run())
        assert results[-1] != results[-2], change.__name__
    assert results[-1] == study.run(out=study.root / "fresh")


def test_adding_a_subject_extracts_no_other(study):
    study.run()
    before = study.stamps(EXTRACTED)
    study.write("00", seed=99)
    assert "00\t" in study.run()["desc-a_mixing.tsv"]
    assert study.stamps(EXTRACTED).items() > before.items()


def test_changed_options_are_noticed_and_leave_no_earlier_file(study):
    study.run(f"--modality=c={study.file('{subject}', 'b')}", "--modality-option=c.smoothing_fwhm=8")
    (study.out / "group" / "notes.txt").write_text("mine")
    flags = "--smoothing-fwhm=6", "--random-seed=1"
    assert study.run(*flags) == study.run(*flags, out=study.root / "fresh")
    assert not list(study.out.glob("group/**/desc-c_*"))
    assert (study.out / "group" / "notes.txt").read_text() == "mine"


def test_a_new_version_computes_everything_again(study):
    study.run()
    before = study.stamps(EXTRACTED) | study.stamps(COMPUTED)
    metadata = study.root / "site" / "anyway_nipype-99.dist-info" / "METADATA"
    metadata.parent.mkdir()
    metadata.write_text("Name: anyway-nipype\nVersion: 99\n")
    study.run()
    after = study.stamps(EXTRACTED) | study.stamps(COMPUTED)
    assert after and not before.items() & after.items()


def test_the_group_level_notices_a_change_since_the_participant_level(study):
    config = study.root / "participant.toml"
    config.write_text('analysis_level = "participant"')
    assert study.attempt(f"--config={config}").returncode == 0
    assert not (study.out / "group").exists()
    before = study.stamps(EXTRACTED)
    study.write("03", seed=99)
    assert study.run() == study.run(out=study.root / "fresh")
    changed = study.stamps(EXTRACTED).items() - before.items()
    assert {file.relative_to(study.out).parts[0] for file, _ in changed} == {"sub-03"}


def test_deleted_outputs_come_back(study, reference):
    study.run()
    for folder in ("group", "sub-01"):
        shutil.rmtree(study.out / folder)
    assert study.run() == reference
    assert study.stamps("sub-01/**/*")


@pytest.mark.parametrize("moment", ["/sub-13/", "/fit/fit-", "linkage.tsv", "/out/group"])
def test_a_run_resumes_after_kill_9(study, reference, moment):
    # Only the command is killed, as a user would: its workers must follow it by themselves.
    study.on_write(moment, "os.kill(command, 9); time.sleep(600)")
    assert study.attempt("--nprocs=2").returncode == -9
    assert study.status()["Status"] == "unfinished"
    assert not (study.out / "group").exists()
    study.behave()
    assert study.run("--nprocs=2") == reference
    assert study.status()["Status"] == "finished"
