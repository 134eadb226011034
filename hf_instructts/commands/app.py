"""`instructts app`: serve the browser app on this computer alone."""

from ..app import launch


def run(model: str | None, device: str | None, port: int | None) -> None:
    """Run the command. The arguments are its flags."""
    launch(model, device, server_name="127.0.0.1", server_port=port, share=False)
