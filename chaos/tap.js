// Usage: tap.js FILE [BYTES]. Sends the file, or is killed once it has sent that much of it.
import { readFileSync } from 'node:fs';

const [file, diesAt] = process.argv.slice(2);
process.stdout.on('error', () => process.exit(1));
process.stdout.write(readFileSync(file).subarray(0, diesAt && Number(diesAt)), () => {
  if (diesAt) process.kill(process.pid, 'SIGKILL');
});
