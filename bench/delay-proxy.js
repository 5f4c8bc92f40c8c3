import { once } from 'node:events';
import { connect, createServer } from 'node:net';

/** Like a TCP window: the sender waits when this much is on its way. */
const WINDOW_BYTES = 4 * 1024 * 1024;

/** Timers of one length fire in the order in which they were set, so the bytes stay in order. */
function forward(from, to, delay, { onReceive, onDeliver }) {
  let inFlight = 0;
  const regulate = () => (inFlight > WINDOW_BYTES ? from.pause() : from.resume());
  from.on('data', (chunk) => {
    onReceive?.();
    inFlight += chunk.length;
    regulate();
    setTimeout(() => {
      onDeliver?.();
      to.write(chunk, () => {
        inFlight -= chunk.length;
        regulate();
      });
    }, delay);
  });
  from.on('end', () => setTimeout(() => to.end(), delay));
  from.on('error', () => to.destroy());
}

/**
 * Puts `roundTripMs` between clients and a port on loopback.
 * A round trip is counted each time that the server answers what a client has sent since the last answer.
 */
export async function startDelayProxy(port, roundTripMs) {
  const options = { noDelay: true, allowHalfOpen: true };
  let roundTrips = 0;
  const proxy = createServer(options, (client) => {
    const server = connect({ ...options, host: '127.0.0.1', port });
    let asked = false;
    forward(client, server, roundTripMs / 2, { onReceive: () => (asked = true) });
    forward(server, client, roundTripMs / 2, {
      onDeliver() {
        if (asked) roundTrips++;
        asked = false;
      },
    });
  });
  await once(proxy.listen(0, '127.0.0.1'), 'listening');
  return { port: proxy.address().port, roundTrips: () => roundTrips, stop: () => once(proxy.close(), 'close') };
}
