import { COPY, medianOf } from './results.js';

const [WIDTH, MARGIN, BARS_LEFT, BARS_WIDTH, ROW_HEIGHT, BAR_HEIGHT] = [800, 24, 340, 380, 26, 16];
const [INK, MUTED, OURS, OTHERS] = ['#1f2328', '#59636e', '#1f6feb', '#aab3bd'];

function label(x, y, content, attributes = '') {
  const escaped = content.replaceAll('&', '&amp;').replaceAll('<', '&lt;');
  return `<text x="${x.toFixed(1)}" y="${y}" ${attributes}>${escaped}</text>`;
}

function bar(name, row, { ours = true, figure, unit }) {
  const value = medianOf(row.samples, figure);
  return { name, value, ours, text: `${value.toFixed(value < 10 ? 2 : 1)}${unit}` };
}

function againstCopy({ rows }) {
  const shown = rows.filter(({ against, work }) => against === COPY && !work.includes('pipe'));
  const bars = shown.map((row) => bar(row.work, row, { figure: 'ratio', unit: 'x' }));
  return {
    title: `Time to load ${shown[0].rows.toLocaleString('en-US')} rows, as a multiple of psql's \\copy`,
    bars: [{ name: '\\copy into an empty table', value: 1, text: '1.00x' }, ...bars],
  };
}

function againstPeers({ rows }) {
  const refreshes = rows.filter(({ work }) => work.endsWith(': refresh'));
  const bars = refreshes.map((row) => {
    const options = { ours: row.work.startsWith('target-scd'), figure: 'value', unit: ' s' };
    return bar(row.work.replace(': refresh', ''), row, options);
  });
  return {
    title: `Time to refresh ${refreshes[0].rows.toLocaleString('en-US')} rows of which 2% differ`,
    bars: bars.toSorted((a, b) => a.value - b.value),
  };
}

function drawPanel({ title, bars }, top) {
  const longest = Math.max(...bars.map(({ value }) => value));
  const drawn = bars.flatMap(({ name, value, ours, text }, index) => {
    const [y, width] = [top + 30 + index * ROW_HEIGHT, (value / longest) * BARS_WIDTH];
    return [
      label(BARS_LEFT - 10, y + 13, name, 'text-anchor="end"'),
      `<rect x="${BARS_LEFT}" y="${y}" width="${width.toFixed(1)}" height="${BAR_HEIGHT}" fill="${ours ? OURS : OTHERS}"/>`,
      label(BARS_LEFT + width + 8, y + 13, text),
    ];
  });
  return [label(MARGIN, top + 14, title, 'font-size="15" font-weight="bold"'), ...drawn];
}

/** An SVG of saved results. It has its own background, so that it reads on a dark page too. */
export function chart({ core, peers }) {
  if (!core) throw new Error('The chart needs the results of the core suite.');
  const panels = [againstCopy(core), ...(peers ? [againstPeers(peers)] : [])];
  const parts = [];
  let top = MARGIN;
  for (const panel of panels) {
    parts.push(...drawPanel(panel, top));
    top += 46 + panel.bars.length * ROW_HEIGHT;
  }
  const footnote = `Shorter is faster. Blue is target-scd. PostgreSQL ${core.versions.PostgreSQL}, Node ${core.versions.Node}.`;
  const height = top + MARGIN;
  return `<svg xmlns="http://www.w3.org/2000/svg" width="${WIDTH}" height="${height}" viewBox="0 0 ${WIDTH} ${height}" role="img" font-family="Helvetica, Arial, sans-serif" font-size="13" fill="${INK}">
<title>${panels.map(({ title }) => title).join('. ')}</title>
<rect width="${WIDTH}" height="${height}" rx="6" fill="#ffffff"/>
${parts.join('\n')}
${label(MARGIN, top + 6, footnote, `font-size="12" fill="${MUTED}"`)}
</svg>
`;
}
