import { once } from 'node:events';
import { connect, createServer } from 'node:net';

/**
 * Stands between the loader and the server, and calls `onTurn` each time that it has passed on the start of a request.
 * Counting turns, unlike a clock, reaches every step of a load however fast the machine is.
 */
export async function startRelay(serverPort, onTurn = () => {}) {
  const sockets = new Set();
  const relay = {
    turns: 0,
    /** What was passed on still reaches the server, so a COMMIT can succeed with no answer. */
    cut: () => sockets.forEach((socket) => socket.destroy()),
    close: () => once(listener.close(), 'close'),
  };
  const listener = createServer({ noDelay: true }, (loader) => {
    const server = connect({ host: '127.0.0.1', port: serverPort, noDelay: true });
    for (const [from, to] of [
      [loader, server],
      [server, loader],
    ]) {
      sockets.add(from);
      from.on('error', () => to.destroy()).pipe(to);
    }
    loader.on('close', () => server.destroy());
    let answered = true;
    server.on('data', () => (answered = true));
    loader.on('data', () => {
      if (!answered) return;
      answered = false;
      onTurn(++relay.turns);
    });
  });
  await once(listener.listen(0, '127.0.0.1'), 'listening');
  return Object.assign(relay, { port: listener.address().port });
}
