// Does what tsc leaves undone: removes the output of sources that are gone, and makes the command executable.
import { chmodSync, existsSync, readdirSync, readFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';

for (const built of readdirSync('dist', { recursive: true }).filter((name) => !name.endsWith('.tsbuildinfo'))) {
  const source = join('src', built.replace(/\.(d\.ts|js)(\.map)?$/, '.ts'));
  if (!existsSync(source)) rmSync(join('dist', built), { recursive: true, force: true });
}

const { bin } = JSON.parse(readFileSync('package.json', 'utf8'));
for (const command of Object.values(bin).filter(existsSync)) chmodSync(command, 0o755);
