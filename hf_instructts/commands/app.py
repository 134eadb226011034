"""`instructts app`: serve the browser app on this computer alone."""

from ..app import launch
from ..models.classifier.implicit.features import load_function


def run(model: str | None, device: str | None, port: int | None, features: list[str] | None = None) -> None:
    """Run the command. The arguments are its flags."""
    for function in features or ():
        load_function(function)
    launch(model, device, server_name="127.0.0.1", server_port=port, share=False)
