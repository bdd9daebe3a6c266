from gnaw.export.bundle import ExportWarning as ExportWarning
from gnaw.export.bundle import StableHloProgram as StableHloProgram
