"""The scripts that PyTorch dumps (minifier_launcher.py, repro.py, fx_graph_runnable.py) as cases.

Importing this does not import torch, which has to see the script's environment variables first.
"""

import os
import sys
import warnings

from gnaw.dumps.script import Script
from gnaw.native import Json


def read(request: Json) -> Json:
    """Runs "script" up to its call of run_repro, and puts its tensors in "store".

    The answer has "notes" for the user, and either a "case", or the path of a "pt2" and its "settings".
    """
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
    warnings.simplefilter("ignore")
    script = Script(request["script"], request.get("device"))
    script.set_environment()
    from gnaw.dumps import stages

    return stages.convert(script, request["store"]) | {"notes": script.notes}
