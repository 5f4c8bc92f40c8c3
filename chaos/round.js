import { setTimeout as sleep } from 'node:timers/promises';
import { assertSucceeded, checkExit } from './exits.js';
import { assertNone, assertSame } from './failures.js';
import { FAULTS } from './faults.js';
import { Job } from './job.js';
import { leftovers, lingeringSessions } from './observe.js';
import { METHODS, TAPS, isAppended, scenarioName, strikeTurn, tapDeath } from './plan.js';
import { startRelay } from './relay.js';
import { TODAY } from './source.js';
import { appendStory } from './stories/append.js';
import { COMMANDS, commandStory } from './stories/command.js';
import { loadStory } from './stories/load.js';

const DATABASE = 'under_test';
const MAX_DELAY_MILLIS = 8;

/** What a round does (`act`), what must hold after a fault (`check`), and what a rerun must give (`result`). */
function storyOf({ command, method }) {
  if (command) return commandStory(COMMANDS[command]);
  return isAppended(method) ? appendStory : loadStory;
}

/** Plays rounds one at a time. What rounds share is worked out once. */
export class Rounds {
  #templates = new Map();
  #references = new Map();

  constructor(lab) {
    this.lab = lab;
  }

  /** Throws if an invariant is broken. Otherwise says what happened. */
  async play(plan) {
    const { lab } = this;
    const { scenario, temporaryTables } = plan;
    const story = storyOf(scenario);
    const reference = await this.#reference(scenario);
    let attempt = { turns: reference.turns };
    // The number of turns varies a little, and a job that ended before its fault is no round.
    do attempt = await this.#disturb(plan, attempt.turns);
    while (!attempt.struck);

    const { outcomes, where } = attempt;
    const job = new Job(lab, scenario, DATABASE);
    try {
      assertNone(await lingeringSessions(lab), 'Sessions or locks were left behind');
      for (const outcome of outcomes) checkExit(outcome, FAULTS[plan.fault], scenario);
      await story.check({ lab, database: DATABASE, scenario, outcomes, reference });
      assertNone(await leftovers(lab, DATABASE, temporaryTables), 'Work tables or files were left behind');
      if (METHODS[scenario.method].load_method === 'scd2') await job.verifyHere();

      await story.actAgain(job);
      const found = await story.result(lab, DATABASE, scenario);
      assertSame(found, reference.result, 'The rerun did not give the tables of an undisturbed run');
      assertNone(await lab.query(DATABASE, 'SELECT run, reason FROM _scd.holds'), 'A hold outlasted the rerun');
      return { where, codes: outcomes.map(({ code }) => code) };
    } catch (error) {
      throw Object.assign(error, { where, outcomes });
    }
  }

  async #disturb(plan, turns) {
    const { lab } = this;
    const { scenario, random } = plan;
    const { act } = storyOf(scenario);
    const fault = FAULTS[plan.fault];
    await this.#reset(scenario, plan.temporaryTables);
    if (fault.killsTap) {
      const tapDiesAt = tapDeath(plan, lab.extract(TODAY, TAPS[scenario.tap].closes));
      const outcome = await act(new Job(lab, scenario, DATABASE), tapDiesAt);
      return { struck: true, where: `at byte ${tapDiesAt}`, outcomes: [{ ...outcome, tapDiesAt }] };
    }

    const chosen = strikeTurn(plan, turns);
    const startRival = () => act(new Job(lab, scenario, DATABASE));
    const strike = () => fault.strike({ lab, job, relay, random, startRival });
    let striking;
    const relay = await startRelay(lab.server.port, (turn) => {
      if (turn === chosen)
        striking =
          random('wait') < 0.5 ? Promise.resolve(strike()) : sleep(random('delay') * MAX_DELAY_MILLIS).then(strike);
    });
    const job = new Job(lab, scenario, DATABASE, relay.port);
    try {
      const outcomes = [await act(job), await striking].filter(Boolean);
      if (!striking) assertSucceeded(outcomes[0], 'A run with no fault');
      return { struck: striking !== undefined, turns: relay.turns, where: `at turn ${chosen} of ${turns}`, outcomes };
    } finally {
      relay.cut();
      await relay.close();
    }
  }

  /** An undisturbed run, which is itself checked against the source. */
  async #reference(scenario) {
    const { lab } = this;
    const name = scenarioName(scenario);
    if (!this.#references.has(name)) {
      const story = storyOf(scenario);
      await this.#reset(scenario, true);
      const before = scenario.command && (await story.result(lab, DATABASE));
      const relay = await startRelay(lab.server.port);
      const outcome = await story.act(new Job(lab, scenario, DATABASE, relay.port)).finally(relay.close);
      assertSucceeded(outcome, 'The undisturbed run');
      await story.check({ lab, database: DATABASE, scenario, outcomes: [outcome] });
      this.#references.set(name, { turns: relay.turns, before, result: await story.result(lab, DATABASE, scenario) });
    }
    return this.#references.get(name);
  }

  async #reset(scenario, temporaryTables) {
    const { lab } = this;
    const { method, firstLoad } = scenario;
    await lab.createDatabase(DATABASE, firstLoad ? undefined : await this.#template(method), temporaryTables);
    if (!firstLoad && !isAppended(method)) await lab.setFingerprints(DATABASE, 'UNLOGGED');
    await storyOf(scenario).setUp?.(lab, DATABASE);
  }

  /** A database in which the days before today are loaded. */
  async #template(method) {
    const { lab } = this;
    if (!this.#templates.has(method)) {
      const name = `earlier_${this.#templates.size}`;
      await lab.createDatabase(name);
      const job = new Job(lab, { method, tap: 'closing version' }, name);
      for (let day = 0; day < TODAY; day++) await job.runHere(day);
      if (!isAppended(method)) await lab.setFingerprints(name, 'LOGGED');
      this.#templates.set(method, name);
    }
    return this.#templates.get(method);
  }
}
