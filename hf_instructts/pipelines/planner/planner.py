"""Asking a chat model for a plan."""

from numbers import Real
from typing import Any

from huggingface_hub import InferenceClient
from transformers import Pipeline

from ...core.caches import Memo
from ...core.errors import Refusal
from ...edits.plans import Plan, read_plan
from .chats import Chat, ClientChat, PipelineChat, ServerChat, excerpt, is_address
from .prompt import EXAMPLES, Setting, system_prompt, user_message
from .replies import Declined, read_reply

DEFAULT_TIMEOUT = 120.0  # seconds
_LONGEST_TIMEOUT = 86_400
_REMEMBERED_REQUESTS = 4096
_RETRY = "{error}\nIf that is your mistake, reply with the corrected JSON alone. If the request cannot be met, refuse."


class Planner:
    """A chat model that writes plans. It is sent the instruction, the columns' names and the time range.

    Args:
        chat: A `text-generation` pipeline, an `InferenceClient`, or the address of an OpenAI-compatible server.
        api_key: The key for an address. No other is ever sent to one.
        timeout: How many seconds to wait for an address; 120 by default.
        options: Passed on with each request, such as `model` or `temperature`.
    """

    def __init__(
        self,
        chat: Pipeline | InferenceClient | str,
        *,
        api_key: str | None = None,
        timeout: float | None = None,
        **options: Any,
    ) -> None:
        self._chat: Chat
        if timeout is not None and not (isinstance(timeout, Real) and 0 < timeout <= _LONGEST_TIMEOUT):
            raise Refusal(f"A planner's timeout is above 0 and at most {_LONGEST_TIMEOUT:,} seconds, not {timeout!r}.")
        if isinstance(chat, str) and is_address(chat):
            self._chat = ServerChat(chat, api_key, timeout or DEFAULT_TIMEOUT, options)
        elif not isinstance(chat, Pipeline | InferenceClient):
            raise Refusal(
                "A planner is a text-generation pipeline, an InferenceClient, or an address such as "
                f"http://localhost:8000/v1, not {chat!r}."
            )
        elif api_key is not None or timeout is not None:
            raise Refusal("A planner's key and timeout are for an address. An InferenceClient has its own.")
        else:
            self._chat = PipelineChat(chat, options) if isinstance(chat, Pipeline) else ClientChat(chat, options)
        self._answers: Memo[tuple[str, str], Plan | str] = Memo(_REMEMBERED_REQUESTS)

    def plan(self, instruction: str, setting: Setting) -> Plan:
        """The plan for an instruction. Recent answers are remembered, so that a batch asks once.

        Raises:
            Refusal: If the model refuses, or twice writes no valid plan.
            OSError: If its server cannot be reached, fails or takes too long.
        """
        key = system_prompt(), user_message(instruction, setting)
        answer = self._answers.get([key], lambda _: {key: self._ask(*key, setting)})[key]
        if isinstance(answer, str):
            raise Refusal(answer)
        return answer

    def _ask(self, system: str, request: str, setting: Setting) -> Plan | str:
        """The plan, or why there is none."""
        messages = [{"role": "system", "content": system}, {"role": "user", "content": request}]
        for _ in range(2):
            reply = self._chat(messages)
            try:
                return _not_copied(read_reply(reply, setting), request)
            except Declined as refusal:
                return refusal.reason
            except Refusal as refusal:
                error = refusal.reason
            retry = _RETRY.format(error=error)
            messages = [*messages, {"role": "assistant", "content": reply}, {"role": "user", "content": retry}]
        return f"The planner wrote no valid plan in two tries. {excerpt(error)} Its last reply: {excerpt(reply)}"


def _not_copied(plan: Plan, request: str) -> Plan:
    """A small model that is at a loss repeats an example, which is a valid plan."""
    for example, answer in EXAMPLES.items():
        if isinstance(answer, list) and plan == read_plan(answer) and example not in request:
            raise Refusal("That is the plan of an example, and not one for this request.")
    return plan
