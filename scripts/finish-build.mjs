// Does what tsc leaves undone: bundles the command, and removes the output of sources that are gone.
import { chmodSync, existsSync, mkdirSync, readFileSync, readdirSync, rmSync, writeFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { build } from 'esbuild';

// Node takes longer to load hundreds of small modules than a small load takes to run. The pieces lie two folders
// deep, as the sources do that read `../../schemas`.
const { outputFiles } = await build({
  entryPoints: ['src/cli/main.ts'],
  outdir: 'dist/cli',
  bundle: true,
  splitting: true,
  packages: 'external',
  platform: 'node',
  format: 'esm',
  target: 'node20',
  write: false,
});

// A piece that has not changed is left alone, since a test may be running the command.
mkdirSync('dist/cli', { recursive: true });
for (const { path, text } of outputFiles) {
  if (!existsSync(path) || readFileSync(path, 'utf8') !== text) writeFileSync(path, text);
}
chmodSync('dist/cli/main.js', 0o755);

const pieces = new Set(outputFiles.map(({ path }) => path));
for (const built of readdirSync('dist', { recursive: true }).filter((name) => !name.endsWith('.tsbuildinfo'))) {
  const source = join('src', built.replace(/\.(d\.ts|js)(\.map)?$/, '.ts'));
  const path = resolve('dist', built);
  if (!existsSync(source) && !pieces.has(path)) rmSync(path, { recursive: true, force: true });
}
