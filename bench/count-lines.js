// Cuts stdin into lines with the reader that the argument names, and prints how many there were.
import { once } from 'node:events';

const READERS = {
  async split2() {
    const { default: split } = await import('split2');
    let count = 0;
    await once(
      process.stdin.pipe(split()).on('data', () => count++),
      'end',
    );
    return count;
  },

  async lines() {
    const { Lines } = await import('../dist/singer/lines.js');
    const lines = new Lines();
    let count = 0;
    for await (const chunk of process.stdin) {
      lines.push(chunk);
      while (lines.next()) count++;
    }
    return count;
  },
};

console.log(await READERS[process.argv[2]]());
