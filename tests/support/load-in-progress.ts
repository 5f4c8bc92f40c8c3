import { state, toText } from './singer.js';

/** Input that is sent piece by piece. `send` resolves once the load asks for more. */
function openInput() {
  let [give, asked] = [];
  let next = new Promise((resolve) => (give = resolve));
  async function* pieces() {
    for (let piece; (piece = await next) !== undefined; asked()) {
      next = new Promise((resolve) => (give = resolve));
      yield piece;
    }
  }
  return Object.assign(pieces(), {
    send(messages) {
      give(toText(messages));
      return new Promise((resolve) => (asked = resolve));
    },
    end: () => give(undefined),
  });
}

/** Starts a load, and resolves once the messages are committed. `finish` sends the rest and gives the summary. */
export async function loadInProgress(target, messages, options) {
  const input = openInput();
  let onState;
  const committed = new Promise((resolve) => (onState = resolve));
  const result = target.load(input, { onState, ...options });
  void input.send([...messages, state({ paused: true })]);
  await Promise.race([committed, result]);
  return {
    result,
    async finish(rest = []) {
      await input.send(rest);
      input.end();
      return result;
    },
  };
}
