"""Filters and pauses, from the config and from `corering ctl`."""

import os
import signal

import pytest

from core import Script, Stress, files_of, outline, play
from harness import assert_balanced, corering, events, info, wait_until


def recorded(session):
    session.stop()
    return outline(events(session.trace))


def test_include_and_exclude(session):
    play(session, "mark 1 solve", "mark 1 solve_get", "mark 1 other", "mark 1 io3", "mark 1 iox",
         config="events: {include: ['solve*', 'io[0-9]'], exclude: ['*_get']}")
    assert outline(events(session.trace)) == ["mark solve", "mark io3"]


def test_rules_take_effect_at_the_next_event_and_on_new_names(session):
    session.start()
    script = Script(session).do("mark 1 a1")
    session.ctl("disable", "a*")
    script.do("mark 1 a1", "mark 1 a2", "mark 1 b")
    corering("ctl", session.trace, "enable", "a2")
    script.do("mark 1 a1", "mark 1 a2").finish()
    assert "disable a*\nrule       enable a2" in session.ctl("status").stdout
    assert "no name matches" in session.ctl("disable", "zzz").stderr
    assert recorded(session) == ["mark a1", "mark b", "mark a2"]


def test_switching_a_name_inside_its_span(session):
    session.start()
    script = Script(session).do("begin 1 outer", "begin 1 off", "begin 1 inner")
    session.ctl("disable", "off")
    script.do("end 1 inner", "end 1 off", "begin 1 off")
    session.ctl("enable", "off")
    script.do("end 1 off", "mark 1 m", "end 1 outer").finish()
    assert recorded(session) == ["begin outer", "begin off", "begin inner", "end inner", "end off!",
                                 "mark m", "end outer"]


def test_start_paused_then_resume_and_pause(session):
    session.start("events: {start_paused: true}")
    script = Script(session).do("begin 1 early")
    assert "paused" in session.ctl("status").stdout
    session.ctl("resume")
    script.do("end 1 early", "begin 1 late")
    session.ctl("pause")
    script.do("end 1 late", "mark 1 hidden").finish()
    assert recorded(session) == ["resume", "begin late", "end late!", "pause"]


def test_switching_under_load_never_unbalances(session):
    session.start()
    stress = Stress(session, nap_every=20)
    wait_until(stress.total, "events")
    for _ in range(5):
        for words in ["pause"], ["resume"], ["disable", "step"], ["enable", "step"]:
            session.ctl(*words)
    stress.finish()
    session.stop()
    spans = events(session.trace, "--name", "step")
    assert spans
    assert_balanced(spans)


def test_flush_and_rotate(session):
    session.start("output: {flush_interval: 1h}")
    script = Script(session).do("begin 1 open")
    session.ctl("flush")
    assert outline(events(session.trace)) == ["begin open", "end open!"]
    session.ctl("rotate")
    script.do("end 1 open").finish()
    assert recorded(session) == ["begin open", "end open"]
    files_of(session.trace)[0].unlink()
    assert outline(events(session.trace)) == ["begin open~", "end open"]


def test_sighup_reloads_the_filters_and_a_bad_file_changes_nothing(session):
    session.start()
    script = Script(session).do("mark 1 a")
    for text, answer in ("events: {exclude: [a]}", "reloaded"), ("events: {x", "stay as they were"):
        session.config(text)
        session.collector.send_signal(signal.SIGHUP)
        wait_until(lambda: answer in session.log.read_text(), "the reload")
        script.do("mark 1 a", "mark 1 b")
    script.finish()
    assert recorded(session) == ["mark a", "mark b", "mark b"]


def test_live_rules_survive_a_restart(session):
    session.start()
    script = Script(session).do("mark 1 a")
    session.ctl("disable", "a")
    session.kill()
    session.start()
    script.do("mark 1 a", "mark 1 b").finish()
    assert recorded(session) == ["mark a", "mark b"]


def test_only_some_ranks(session):
    session.start("events: {ranks: '0,10,20-30'}")
    for rank in 0, 1, 10, 25, 31:
        Script(session, env=dict(session.env, PMI_RANK=str(rank))).do("mark 1 m").finish()
    session.stop()
    assert [event["rank"] for event in events(session.trace)] == [0, 10, 25]


def test_only_some_cores(session):
    cores = sorted(os.sched_getaffinity(0))
    if len(cores) < 2:
        pytest.skip("needs two cores")
    play(session, f"pin {cores[0]}", "mark 1 out", f"pin {cores[1]}", "begin 1 in",
         f"pin {cores[0]}", "mark 1 out", "end 1 in", config=f"events: {{cores: '{cores[1]}'}}")
    assert outline(events(session.trace)) == ["begin in", "end in"]
    assert info(session.trace)["dropped"] == 0


def test_ctl_without_a_collector_or_with_wrong_words(session):
    assert "no collector" in session.ctl("status", status=1).stderr
    session.ctl("dance", status=2)
    session.ctl("enable", status=2)
    session.start()
    session.kill()
    assert "gone" in session.ctl("flush", status=1).stderr


def test_a_state_and_a_track_entered_during_a_pause_are_restated(session):
    play(session, "state 0 idle", "pause 0", "state 0 work", "run 7 task", "unpause 0",
         "begin 1 inside", "suspend 7 task", "resume 7 task", "end 1 inside", "finish 7 task")
    assert outline(events(session.trace)) == [
        "state idle", "pause", "track_resume task", "state work", "resume", "begin inside",
        "track_suspend task", "track_resume task", "end inside", "track_finish task"]


def test_a_state_entered_while_the_session_is_paused_is_restated(session):
    session.start("events: {start_paused: true}")
    script = Script(session).do("state 0 work")
    session.ctl("resume")
    script.do("mark 1 m").finish()
    assert recorded(session) == ["resume", "state work", "mark m"]
