"""Moving the demo out of the way of a user's own data."""

import shutil

from ..core.progress import note
from ..core.workspace import State, Workspace

DEMO_FOLDER, MARKET_FOLDER = "demo", "simulated_market"


def move_demo_aside(workspace: Workspace) -> None:
    """Copy the demo to its own folder and empty the workspace. It can be repeated if it is interrupted."""
    folders = [workspace.releases, workspace.models, workspace.searches, workspace.scores, workspace.reports]
    folders += [
        workspace.backtests,
        workspace.checkpoint,
        workspace.root / MARKET_FOLDER,
        workspace.root / "tables",
    ]
    target = workspace.root / DEMO_FOLDER
    target.mkdir(exist_ok=True)
    stores = list(workspace.root.glob(f"{workspace.online_store.name}*"))
    for file in (workspace.settings_file, workspace.root / "state.json", *stores):
        shutil.copyfile(file, target / file.name)
    for folder in filter(lambda folder: folder.exists(), folders):
        shutil.copytree(folder, target / folder.name, dirs_exist_ok=True)
        shutil.rmtree(folder)
    for file in stores:
        file.unlink()
    workspace.update_state(**State().model_dump())
    note(f"The demo has moved to {target}.")
