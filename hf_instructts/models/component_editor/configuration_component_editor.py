"""Configuration of the ready editor."""

from dataclasses import field
from typing import Any

from ...core.base import InstructTSConfig
from ...core.migrations import migrate_roles

EVENTS = ("spike", "dip", "outlier")  # the parts that are brief events
_SCALINGS = "remove more less"
_EVENT_ACTIONS = f"add add_many have {_SCALINGS} fewer keep"
_ACTIONS = {
    "trend": f"add add_up add_down have_up have_down {_SCALINGS} reverse bend straighten keep only",
    "season": f"add have {_SCALINGS} reverse keep only delay advance faster slower retime",
    "shift": f"add add_up add_down have_up have_down {_SCALINGS} reverse keep",
    **dict.fromkeys(EVENTS, _EVENT_ACTIONS),
    "peak": "more less",
    "trough": "more less",
    "noise": f"add have {_SCALINGS} low smooth keep only",
    "level": "up down keep",
    "swing": "more less",
    "all": "keep nonnegative negative",
    "total": "keep",
    "values": "set blank repair cap floor clip round profile",
    "gaps": "fill",
    "rescale": "target center standardise minmax share",
    "transform": "log exp sqrt abs invert difference returns cumulate convert drawdown flag",
    "columns": "add subtract multiply divide set",
    "filter": "rolling exponential savgol hampel lowpass highpass bandpass notch",
    "time": "delay advance reverse warp shuffle copy move",
    "growth": "up down",
    "fault": "stuck",
    "other": "resample forecast crop",
}
# The phrasings' README says what each label and role means.
LABELS = [
    "other",
    "context",
    "question",
    *(f"{part}.{action}" for part, actions in _ACTIONS.items() for action in actions.split()),
]
SHAPES = ["linear", "curved", "easing", "square", "saw", "triangle", "prop", "red"]
DETAILS = [
    "amount",
    "small",
    "large",
    "place",
    "period",
    "duration",
    "count",
    "channel",
    "course",
    "source",
    "unknown",
]
ROLES = ["", *DETAILS, *SHAPES]


class InstructTSComponentEditorConfig(InstructTSConfig):
    """Configuration of `InstructTSComponentEditor`.

    Args:
        text_encoder: The Hub id or folder of a BERT-style sentence encoder. It is not stored in the checkpoint.
        text_encoder_revision: The encoder's branch, tag or commit.
        hidden_size: The encoder's width.
        intermediate_size: The width of its feed-forward layers.
        num_hidden_layers: Its number of layers.
        adapter_rank: The rank of the update that is learned for each of its linear layers.
        min_confidence: A clause whose reading is less probable than this is refused.
        common_words: The words that a typo may be mended to, commonest first, separated by spaces.
        clause_labels: What a clause can ask for, in the order of the network's outputs.
        word_roles: What a word can stand for within its clause, in the order of the network's outputs.
        script_symbols: The words and numbers that the script writer knows. With none, the editor has no writer.
        writer_size: The writer's width, a multiple of 32.
        writer_layers: Its number of layers.
        min_script_confidence: The weight that a plan needs in the vote, where the writer's probabilities add up to 1.
    """

    model_type = "instructts_component_editor"

    text_encoder: str = "sentence-transformers/all-MiniLM-L6-v2"
    text_encoder_revision: str = "main"
    hidden_size: int = 384
    intermediate_size: int = 1536
    num_hidden_layers: int = 6
    adapter_rank: int = 48
    min_confidence: float = 0.8
    common_words: str = ""
    clause_labels: list[str] = field(default_factory=LABELS.copy)
    word_roles: list[str] = field(default_factory=ROLES.copy)
    script_symbols: list[str] = field(default_factory=list)
    writer_size: int = 256
    writer_layers: int = 2
    min_script_confidence: float = 0.9

    def __post_init__(self, **kwargs: Any) -> None:
        self.word_roles = migrate_roles(self.word_roles)
        super().__post_init__(**kwargs)
