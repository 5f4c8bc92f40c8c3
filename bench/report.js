import { medianOf, TARGETS } from './results.js';

const UNITS = {
  seconds: (value) => `${value.toFixed(2)} s`,
  microsecondsPerRow: (value) => `${value.toFixed(2)} µs`,
  walMegabytes: (value) => `${value.toFixed(1)} MB`,
};

const ratioText = ({ figure }, ratio) =>
  figure === 'walMegabytes' ? `${+(ratio * 100).toFixed(1)}%` : `${ratio.toFixed(2)}x`;
const verdict = (value, limit) => (value <= limit ? 'met' : '**missed**');

function range(row) {
  const ratios = row.samples.map(({ ratio }) => ratio);
  if (ratios.length === 1) return 'one run';
  return `${ratioText(row, Math.min(...ratios))} to ${ratioText(row, Math.max(...ratios))} in ${ratios.length}`;
}

function peakMemory({ samples }) {
  if (samples[0].peakMegabytes === undefined) return undefined;
  const peak = Math.max(...samples.map(({ peakMegabytes }) => peakMegabytes));
  return `${Math.round(peak)} MB${peak > TARGETS.peakMegabytes ? ', **missed**' : ''}`;
}

const COLUMNS = {
  Work: ({ work }) => work,
  Rows: ({ rows }) => rows.toLocaleString('en-US'),
  Result: ({ figure, samples }) => UNITS[figure](medianOf(samples, 'value')),
  Against: ({ against, figure, samples }) => `${against}: ${UNITS[figure](medianOf(samples, 'baseline'))}`,
  Ratio: (row) => ratioText(row, medianOf(row.samples, 'ratio')),
  Range: range,
  Target: (row) =>
    row.target && `${ratioText(row, row.target)}, ${verdict(medianOf(row.samples, 'ratio'), row.target)}`,
  [`Peak memory (target ${TARGETS.peakMegabytes} MB)`]: peakMemory,
  'Round trips': ({ samples }) => medianOf(samples, 'roundTrips'),
};

/** One suite's results as Markdown, without the columns that it has nothing for. */
export function markdown(name, { rows, machine, versions }) {
  const columns = Object.entries(COLUMNS).filter(([, cell]) => rows.some((row) => cell(row) !== undefined));
  const lines = [
    columns.map(([title]) => title),
    columns.map(() => '---'),
    ...rows.map((row) => columns.map(([, cell]) => cell(row) ?? '')),
  ];
  const table = lines.map((cells) => `| ${cells.join(' | ')} |`).join('\n');
  const software = Object.entries(versions).map((entry) => entry.join(' '));
  return `### ${name}\n\n${table}\n\n${machine}. ${software.join(', ')}.\n`;
}
