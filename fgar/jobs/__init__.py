"""Job specifications: typed requests that the command line, the app and scripts all run.

Each `JobSpec.run` imports its heavy dependencies lazily, so that `fgar --help` starts quickly.
"""
