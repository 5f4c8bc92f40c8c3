// Does what tsc leaves undone: removes the output of sources that are gone, and bundles the command.
import { chmodSync, existsSync, mkdirSync, readdirSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { build } from 'esbuild';

mkdirSync('dist', { recursive: true });
for (const built of readdirSync('dist', { recursive: true }).filter((name) => !name.endsWith('.tsbuildinfo'))) {
  const source = join('src', built.replace(/\.(d\.ts|js)(\.map)?$/, '.ts'));
  if (!existsSync(source)) rmSync(join('dist', built), { recursive: true, force: true });
}

// Node takes longer to load hundreds of small modules than a small load takes to run. The pieces lie two folders
// deep, as the sources do that read `../../schemas`.
await build({
  entryPoints: ['src/cli/main.ts'],
  outdir: 'dist/cli',
  bundle: true,
  splitting: true,
  packages: 'external',
  platform: 'node',
  format: 'esm',
  target: 'node20',
});
chmodSync('dist/cli/main.js', 0o755);
