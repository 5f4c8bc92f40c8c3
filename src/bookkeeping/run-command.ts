/** The commands that the run log has. `load` is also what the command `run` does. */
export type RunCommand = 'load' | 'finalize' | 'migrate' | 'undo' | 'prune' | 'import-history' | 'erase';
