// Says in a few lines why a round failed.
import assert from 'node:assert/strict';

const [MAX_ITEMS, MAX_LOG_LINES, MAX_WIDTH] = [6, 5, 240];

const some = (items) => [...items.slice(0, MAX_ITEMS), ...(items.length > MAX_ITEMS ? ['...'] : [])].join('\n  ');

export function assertNone(found, problem) {
  assert(found.length === 0, `${problem}:\n  ${some(found.map((item) => JSON.stringify(item)))}`);
}

/** Both map names to text. Only the names whose text differs are shown. */
export function assertSame(found, expected, problem) {
  const differences = Object.keys({ ...found, ...expected })
    .filter((name) => found[name] !== expected[name])
    .map((name) => `${name}: ${found[name] ?? 'absent'}, not ${expected[name] ?? 'absent'}`);
  assert(differences.length === 0, `${problem}:\n  ${some(differences)}`);
}

function messageOf(logLine) {
  try {
    return JSON.parse(logLine).msg;
  } catch {
    return logLine;
  }
}

/** `where` is the point of the fault, and `outcomes` are those of the jobs, if they got that far. */
export function describeFailure({ message, where = 'before its checks', outcomes = [] }) {
  const logs = outcomes.flatMap(({ code, log }) => {
    const lines = log.split('\n').filter(Boolean).slice(-MAX_LOG_LINES);
    return [`A job ended with ${code}. Its last messages:`, ...lines.map((line) => `  ${messageOf(line)}`)];
  });
  return [where, ...message.split('\n'), ...logs].map((line) => line.slice(0, MAX_WIDTH)).join('\n       ');
}
