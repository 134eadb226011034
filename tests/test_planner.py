"""A planner, against a stub server whose replies each test sets, and a tiny local model."""

import json
import pickle
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from huggingface_hub import InferenceClient
from transformers import AutoModel, pipeline

from hf_instructts import InstructTSComponentEditor, Planner, Refusal
from hf_instructts.edits import Operation, Outcome
from hf_instructts.edits.operation import Step
from hf_instructts.edits.parts.base import Part
from hf_instructts.edits.places.base import Place
from hf_instructts.edits.shapes import Shape
from hf_instructts.pipelines.editing import TimeSeriesEditingPipeline
from hf_instructts.pipelines.planner.chats import ClientChat
from hf_instructts.pipelines.planner.prompt import EXAMPLES, Setting, system_prompt, user_message
from hf_instructts.pipelines.planner.replies import Declined, read_reply
from instructts_cli import main

CHECKPOINTS = Path(__file__).parent / "checkpoints"
DAYS = pd.date_range("2024-02-20", periods=20)
FRAME = pd.DataFrame({"sales": 7319.0 + np.arange(20), "price": -8642.5}, DAYS)
REQUEST = "Senke den Umsatz im März um 10 %"
CUT = [{"op": "change", "by": "-10%", "columns": ["sales"], "where": "2024-03"}]
WANTED = FRAME.assign(sales=FRAME.sales * np.where(DAYS.month == 3, 0.9, 1))
SILENCE = object()


class Stub(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.asked.append(body | {"path": self.path, "key": self.headers["Authorization"]})
        if (reply := self.server.replies.pop(0)) is SILENCE:
            self.rfile.read(1)  # until the client hangs up
            return
        message = {"role": "assistant", "content": reply if isinstance(reply, str) else json.dumps(reply)}
        status, text = reply if isinstance(reply, tuple) else (200, json.dumps({"choices": [{"message": message}]}))
        self.send_response(status)
        self.end_headers()
        self.wfile.write(text.encode())

    def log_message(self, *_):
        pass


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setenv("HF_TOKEN", "hf_made_up")
    monkeypatch.setattr(InstructTSComponentEditor, "read", None)  # no reader may be used
    monkeypatch.setattr(InstructTSComponentEditor, "edit", None)
    with ThreadingHTTPServer(("127.0.0.1", 0), Stub) as server:
        server.asked, server.replies, server.address = [], [], f"http://127.0.0.1:{server.server_port}/v1"
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.shutdown()


@pytest.fixture
def planned(edit, server):
    def make(*replies, planner=None):
        server.replies += replies
        return TimeSeriesEditingPipeline(edit.model, planner=planner or server.address)

    return make


def test_the_plan_is_carried_out_and_reported_as_any_other(edit, server):
    server.replies.append(CUT)
    result, direct = pipeline("time-series-editing", planner=server.address)(FRAME, REQUEST), edit(FRAME, plan=CUT)
    pd.testing.assert_frame_equal(result.pop("series"), WANTED)
    assert result == {key: direct[key] for key in ("plan", "applied", "events")} and result["events"]
    ((system, user),) = [asked["messages"] for asked in server.asked]
    assert system["content"] == system_prompt() and server.asked[0]["path"] == "/v1/chat/completions"
    time = "20 points, from 2024-02-20 to 2024-03-10, 1 day apart"
    assert user["content"] == f'Columns: ["sales", "price"]\nTime: {time}\nRequest: {REQUEST}'


@pytest.mark.parametrize("form", ["Here it is:\n```json\n{}\n```", "<think>Maybe ```[]```</think>\n{}", " {}\n"])
def test_a_plan_may_be_fenced_or_follow_reasoning(planned, form):
    pd.testing.assert_frame_equal(planned(form.format(json.dumps(CUT)))(FRAME, REQUEST)["series"], WANTED)


@pytest.mark.parametrize(
    ("reply", "error"),
    [
        ("Gladly! Use pandas.", "not one piece of JSON"),
        (f"```{json.dumps(CUT)}``` or ```{json.dumps(CUT * 2)}```", "not one piece of JSON"),
        ("[" * 100_000, "not one piece of JSON"),
        ("7", "no list of steps"),
        ([], "this one has 0"),
        ([{"op": "chnage", "by": 1}], "Perhaps 'change' was meant"),
        ([{"op": "change", "by": "a lot"}], "field `by`"),
        ([CUT[0] | {"columns": ["Umsatz"]}], 'no column "Umsatz"; the columns are sales, price'),
        ([CUT[0] | {"where": {"kind": "values", "above": 1, "column": "Preis"}}], 'no column "Preis"'),
        ([CUT[0] | {"where": "2023-03"}], "runs from 2024-02-20 to 2024-03-10"),
        (list(EXAMPLES.values())[1], "the plan of an example"),
    ],
    ids=range(11),
)
def test_a_bad_reply_gets_one_retry_that_shows_the_error(planned, server, reply, error):
    pd.testing.assert_frame_equal(planned(reply, CUT)(FRAME, REQUEST)["series"], WANTED)
    assert [message["role"] for message in server.asked[1]["messages"]] == ["system", "user", "assistant", "user"]
    assert error in server.asked[1]["messages"][-1]["content"]
    with pytest.raises(Refusal, match="no valid plan in two tries") as refusal:
        planned(reply, reply)(FRAME, REQUEST)
    assert len(server.asked) == 4 and "Its last reply: " in refusal.value.reason


@pytest.mark.parametrize("reply", [{"refuse": "Welcher\x1b März?"}, [*CUT, {"refuse": "Welcher\nMärz?"}]])
def test_a_refusal_is_final_even_beside_steps(planned, server, reply):
    with pytest.raises(Refusal, match=r"^Series 0: The planner refused: Welcher März\?$"):
        planned(reply)([FRAME] * 8, REQUEST)
    assert len(server.asked) == 1


def test_what_is_sent_does_not_depend_on_the_values(planned, server):
    replies = [{"op": "log", "columns": ["cost"]}], [{"op": "log"}]
    planned(*replies)(FRAME.abs() / 7, "Take the log")
    with pytest.raises(Refusal, match=r'Cannot do "Log\(\)"'):  # only the values show this, so the user alone is told
        planned(*replies)(FRAME, "Take the log")
    with pytest.raises(Refusal, match="Cannot do"):
        planned(replies[1])(FRAME, "Take the log")
    assert server.asked[:2] == server.asked[2:4] and server.asked[4:] == server.asked[:1]


def test_a_table_or_a_batch_asks_once_and_a_plan_never(planned, server):
    table = pd.concat([FRAME[:15].assign(shop="a"), FRAME[2:].assign(shop="b")]).reset_index(names="day")
    edit = planned(CUT, CUT, [{"op": "add_trend", "rise": 4}])
    assert edit(table, REQUEST, id_column="shop")["series"].sales.tolist() == [*WANTED.sales[:15], *WANTED.sales[2:]]
    assert "several series, from 2024-02-20 to 2024-03-10" in server.asked[0]["messages"][1]["content"]
    assert len(edit([FRAME, FRAME * 2, FRAME * 3], REQUEST, num_return_sequences=2)) == 3
    assert edit([1, 2], plan=[{"op": "change", "by": 1}])["series"] == [2, 3]
    assert edit(None, "Une rampe", length=5)["series"].tolist() == [0, 1, 2, 3, 4]
    assert len(server.asked) == 3


def test_only_a_key_given_for_an_address_goes_to_it(planned, server):
    client = InferenceClient(base_url=server.address)
    keyed = Planner(server.address, api_key="k1", model="m", temperature=None)
    for planner in (server.address, client, keyed, InferenceClient(base_url=server.address, api_key="k2")):
        pd.testing.assert_frame_equal(planned(CUT, planner=planner)(FRAME, REQUEST)["series"], WANTED)
    assert [asked["key"] for asked in server.asked] == [None, "Bearer none", "Bearer k1", "Bearer k2"]
    assert client.token is None and server.asked[2]["model"] == "m" and "temperature" not in server.asked[2]


@pytest.mark.parametrize(
    ("target", "token"),
    [
        ("some/model", None),
        ("https://router.huggingface.co/v1", None),
        ("https://huggingface.co.example.invalid/v1", "none"),
        ("http://router.huggingface.co/v1", "none"),
    ],
)
def test_a_client_keeps_the_stored_token_for_hugging_face_alone(target, token):
    assert ClientChat(InferenceClient(target), {}).client.token == token  # nothing is sent
    assert ClientChat(InferenceClient(), {"model": target}).client.token == token


def test_a_failing_server_is_named_and_can_be_asked_again(planned, server, monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    edit = planned((404, "No such model"), (200, "<html>"), CUT)
    with pytest.raises(ConnectionError, match="status 404: No such model"):
        edit(FRAME, REQUEST)
    with pytest.raises(ConnectionError, match="no chat completion, but: <html>"):
        edit(FRAME, REQUEST)
    pd.testing.assert_frame_equal(edit(FRAME, REQUEST)["series"], WANTED)
    with pytest.raises(TimeoutError, match=r"did not answer within 0\.2 s"):
        planned(SILENCE, planner=Planner(server.address, timeout=0.2))(FRAME, REQUEST)


def test_a_planner_pickles(server):
    server.replies.append(CUT)
    planner = pickle.loads(pickle.dumps(Planner(server.address)))
    assert planner.plan(REQUEST, Setting.of(["sales"], [(20, DAYS)]))[0].by == "-10%"


def test_a_local_pipeline_is_given_the_chat(planned, monkeypatch):
    chat = pipeline("text-generation", model=str(CHECKPOINTS / "backbones/gpt2"), device="cpu")
    with pytest.raises(Refusal, match="no chat template"):
        Planner(chat)
    chat.tokenizer.chat_template = "{{ messages[-1].content[-12:] }}"  # the tiny model's window is short
    with pytest.raises(Refusal, match="no valid plan in two tries"):
        planned(planner=Planner(chat, max_new_tokens=3))(FRAME, REQUEST)
    monkeypatch.setattr(chat, "postprocess", lambda *_, **__: [{"generated_text": json.dumps(CUT)}])
    result = planned(planner=Planner(chat, max_new_tokens=3))(FRAME, REQUEST)
    pd.testing.assert_frame_equal(result["series"], WANTED)


def test_what_is_no_planner_is_refused(edit, server):
    for chat, options, cause in [
        ("some/model", {}, "or an address"),
        (edit, {}, "text-generation"),
        ("http://", {}, "address is like"),
        (server.address.replace("//", "//me:secret@"), {}, "no user name"),
        (server.address, {"timeout": 0}, "timeout"),
        (server.address, {"api_key": "k\n"}, "line break"),
        (InferenceClient(server.address), {"timeout": 5}, "has its own"),
    ]:
        with pytest.raises(Refusal, match=cause):
            Planner(chat, **options)
    with pytest.raises(Refusal, match="not both"):
        TimeSeriesEditingPipeline(AutoModel.from_pretrained(CHECKPOINTS / "format-1/flow_editor"), server.address)


def test_the_prompt_has_every_class_with_every_field_and_a_users_own(monkeypatch):
    assert len(system_prompt()) < 26_000
    monkeypatch.setattr(Step, "members", dict(Step.members))

    class Wobble(Operation):
        """Shake the values."""

        times: int = 2

        def apply(self, block, place):
            return Outcome(block.values, "Shook them")

    lines = {line.partition("(")[0].rstrip("*"): line for line in system_prompt().splitlines()}
    assert lines["wobble"] == "wobble(times: int=2) Shake the values."
    members = {tag: member for family in (Step, Place, Shape, Part) for tag, member in family.members.items()}
    assert members.pop("condition") and "condition" not in lines  # only a trained editor can carry one out
    for tag, member in members.items():
        for field in member.model_fields.keys() - {"columns", "where", "shape"}:
            assert f"{field}: " in lines[tag] or f"{field}?: " in lines[tag]


def test_the_prompts_examples_are_valid():
    *plans, refusal = EXAMPLES.items()
    setting = Setting.of(["orders"], [(9000, pd.date_range("2011", periods=9000, freq="h"))])
    assert [len(read_reply(json.dumps(plan), setting)) for _, plan in plans] == [2, 4]
    with pytest.raises(Declined):
        read_reply(json.dumps(refusal[1]), setting)


@pytest.mark.parametrize(
    ("frequency", "words"),
    [("MS", "1 month"), ("QS", "3 months"), ("YS", "1 year"), ("4ms", "4 milliseconds"), ("B", "working days only")],
)
def test_the_spacing_is_said_in_its_own_unit(frequency, words):
    assert words in user_message("", Setting.of([""], [(30, pd.date_range("2024", periods=30, freq=frequency))]))


def test_the_command_asks_once_for_the_whole_table(server, tmp_path, monkeypatch):
    monkeypatch.setenv("INSTRUCTTS_PLANNER_KEY", "k3")
    monkeypatch.setattr("hf_instructts.commands.edit.BATCH_SERIES", 1)
    pd.concat([FRAME[:15].assign(shop="a"), FRAME[2:].assign(shop="b")]).to_csv(tmp_path / "in.csv", index_label="day")
    command = ["edit", str(tmp_path / "in.csv"), REQUEST, "--no-plot", "--planner", server.address]
    server.replies += [CUT, {"refuse": "Nein."}]
    main([*command, "--planner-model", "m", "--save-plan", str(tmp_path / "plan.json")])
    assert np.allclose(pd.read_csv(tmp_path / "in_edited.csv").sales, [*WANTED.sales[:15], *WANTED.sales[2:]])
    assert json.loads((tmp_path / "plan.json").read_text())[0]["by"] == "-10%"
    (asked,) = server.asked
    assert (asked["key"], asked["model"]) == ("Bearer k3", "m") and "2024-03-10" in asked["messages"][1]["content"]
    with pytest.raises(SystemExit, match="The planner refused: Nein"):
        main(command)
    with pytest.raises(SystemExit, match="neither --plan nor --model"):
        main([*command, "--model", "other"])
    with pytest.raises(SystemExit, match="no chat template"):
        main([*command[:-1], str(CHECKPOINTS / "backbones/gpt2")])
