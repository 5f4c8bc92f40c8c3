// Each `strike` runs while the job is at work, and may give a promise of a rival job's result.
export const FAULTS = {
  'loader killed': { strike: ({ job }) => void job.current.kill('SIGKILL') },
  'loader terminated': { strike: ({ job }) => void job.current.kill('SIGTERM') },
  'tap killed': { killsTap: true },
  'connection cut': { strike: ({ relay }) => relay.cut() },
  'backend terminated': {
    strike: ({ lab, random }) => lab.terminateBackends(['both', 'first', 'last'][Math.floor(random('backend') * 3)]),
  },
  'server crashed': { strike: ({ lab }) => lab.crashServer() },
  'runs overlap': { overlaps: true, strike: ({ startRival }) => startRival() },
  'stdout closed': { strike: ({ job }) => void job.current.stdout.destroy() },
};
