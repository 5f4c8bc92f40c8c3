// Disturbs loads at seeded points, and checks that nothing is lost. docs/reference/reliability.md has the method.
import { Command, InvalidArgumentError } from 'commander';
import { span } from '../tests/support/singer.js';
import { describeFailure } from './failures.js';
import { Lab } from './lab.js';
import { planRound, scenarioName } from './plan.js';
import { Rounds } from './round.js';

const atLeast = (least) => (text) => {
  if (!/^\d+$/.test(text) || Number(text) < least) throw new InvalidArgumentError(`Give a whole number from ${least}.`);
  return Number(text);
};

function share(text) {
  const [part, parts] = /^(\d+)\/(\d+)$/.exec(text)?.slice(1).map(Number) ?? [];
  if (!(part >= 1 && part <= parts)) throw new InvalidArgumentError('Give it as 1/2 or 2/2.');
  return { part, parts };
}

const options = new Command('npm run chaos --')
  .option('--rounds <count>', 'how many rounds to play', atLeast(1), 8)
  .option('--round <numbers...>', 'play only these rounds', (text, earlier = []) => [...earlier, atLeast(1)(text)])
  .option('--seed <number>', 'another seed gives other rounds', atLeast(0), 1)
  .option('--rows <count>', 'the size of the larger stream', atLeast(1500), 6000)
  .option('--share <part/parts>', 'play one part of the rounds, so that processes can split them', share)
  .parse()
  .opts();
const { seed, rows, share: { part, parts } = { part: 1, parts: 1 } } = options;

const all = (options.round ?? span(1, options.rounds)).map((round) => planRound(seed, round));
// Shared out by scenario, so that no two processes make the same undisturbed run.
const inOrder = all.toSorted((a, b) => scenarioName(a.scenario).localeCompare(scenarioName(b.scenario), 'en'));
const plans = inOrder.filter((_, i) => Math.floor((i * parts) / all.length) === part - 1);

// An exit, unlike death by a signal, stops the server and removes its files.
for (const signal of ['SIGINT', 'SIGTERM']) process.on(signal, () => process.exit(1));

const lab = await Lab.start(rows);
const rounds = new Rounds(lab);
const [{ server_version: version }] = await lab.query('postgres', 'SHOW server_version');
console.log(`Seed ${seed}, ${rows} rows, PostgreSQL ${version}, Node ${process.versions.node}`);

const tally = { failed: 0, interrupted: 0 };
for (const plan of plans) {
  const title = `round ${plan.round}: ${scenarioName(plan.scenario)}${plan.temporaryTables ? '' : ', no TEMPORARY'}: ${plan.fault}`;
  try {
    const { where, codes } = await rounds.play(plan);
    if (codes.some((code) => code !== 0)) tally.interrupted++;
    console.log(`ok     ${title} ${where}, exit ${codes.join(' and ')}`);
  } catch (error) {
    tally.failed++;
    console.log(`FAILED ${title} ${describeFailure(error)}`);
    console.log(`       Play it again with: npm run chaos -- --seed ${seed} --rows ${rows} --round ${plan.round}`);
  }
}
await lab.server.stop();

console.log(`${plans.length - tally.failed} of ${plans.length} rounds passed in ${Math.round(process.uptime())} s.`);
console.log(`In ${tally.interrupted} of them the fault made a command fail.`);
process.exitCode = tally.failed > 0 ? 1 : 0;
