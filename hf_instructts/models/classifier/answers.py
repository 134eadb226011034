"""A classifier's answers to prompts: scores of all candidates in one pass, or generated words."""

from collections.abc import Callable, Iterator, Sequence

import torch
from torch.nn.utils.rnn import pad_sequence

from .prompt import Prompter

TOKENS_PER_PASS = 4096
# `InstructTSClassifier.hidden_states`: from tokens, their branches and which are wanted, to the wanted outputs.
Body = Callable[[torch.Tensor, torch.Tensor, torch.Tensor], torch.Tensor]


def score_candidates(
    body: Body, head: torch.nn.Linear, prompter: Prompter, prompts: Sequence[list[int]]
) -> torch.Tensor:
    """Logits of shape `(batch, labels)`, read only at the places where candidates part ways."""
    plan, device = prompter.plan, head.weight.device
    options = pad_sequence([torch.tensor(tokens) for tokens in plan.options], True, -1).to(device)
    rows = [prompt + prompter.fill(plan.branches.input_ids, prompt) for prompt in prompts]
    outputs = _outputs(body, device, rows, plan.branches.branch_ids, plan.places)
    weights = head.weight[options].float()
    logits = torch.cat([torch.einsum("bph,poh->bpo", hidden.float(), weights) for hidden in outputs])
    if head.bias is not None:
        logits = logits + head.bias[options]
    choices = logits.masked_fill(options < 0, -torch.inf).log_softmax(-1).cpu().double()
    totals = [
        [torch.stack([choices[:, place, option] for place, option in path]).sum(0) for path in paths]
        for paths in plan.paths
    ]
    return torch.stack([yes - no for no, yes in totals] if prompter.domain.multi_label else totals[0], 1)


def generate_sentences(
    body: Body,
    logits: Callable[[torch.Tensor], torch.Tensor],
    device: torch.device,
    prompter: Prompter,
    prompts: Sequence[list[int]],
) -> list[str]:
    """The answer to each prompt in words, chosen greedily from the whole vocabulary."""
    rows = [row for prompt in prompts for row in prompter.ask(prompt)]
    answers: list[list[int]] = [[] for _ in rows]
    for _ in range(max(map(len, prompter.answers))):
        unfinished = [row for row, answer in enumerate(answers) if prompter.tokenizer.eos_token_id not in answer]
        outputs = _outputs(body, device, [rows[row] + answers[row] for row in unfinished], [], [-1])
        tokens = [token for hidden in outputs for token in logits(hidden[:, 0]).argmax(-1).tolist()]
        for row, token in zip(unfinished, tokens, strict=True):
            answers[row].append(token)
    count = len(prompter.questions)
    return [prompter.sentence(answers[start : start + count]) for start in range(0, len(answers), count)]


def _outputs(
    body: Body, device: torch.device, rows: Sequence[list[int]], branch_ids: list[int], places: list[int]
) -> Iterator[torch.Tensor]:
    """Yield `(rows, places, hidden_size)` outputs of prompts that end in these branches. -1 is a prompt's end."""
    size = max(1, TOKENS_PER_PASS // max(map(len, rows), default=1))
    offsets = torch.tensor(places, device=device)
    for start in range(0, len(rows), size):
        part = rows[start : start + size]
        lengths = [len(row) - len(branch_ids) for row in part]
        input_ids = _pad(part, 0).to(device)
        branches = _pad([[0] * length + branch_ids for length in lengths], -1).to(device)
        ends = torch.tensor(lengths, device=device)[:, None]
        wanted = torch.zeros_like(input_ids, dtype=torch.bool).scatter(1, ends + offsets, True)
        hidden = body(input_ids, branches, wanted)
        yield hidden.unflatten(0, (len(part), -1))[:, offsets.argsort().argsort()]


def _pad(rows: Sequence[list[int]], value: int) -> torch.Tensor:
    width = max(map(len, rows))
    return torch.tensor([row + [value] * (width - len(row)) for row in rows])
