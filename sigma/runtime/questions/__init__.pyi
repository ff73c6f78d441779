# What only some models need. Each name is imported when it is first used.

from .recording import AssignmentRecorder as AssignmentRecorder
