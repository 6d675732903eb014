// Plots rates over time, as steps. A time without readings stays empty, and is not drawn as zero.
import { html, svg } from "./dom.js";
import { clock, note, styled } from "./parts.js";

const WIDTH = 1000, HEIGHT = 100;

const figure = (value) => value.toLocaleString("en", { maximumSignificantDigits: 3 });

// The least of 1, 2, 5, 10, 20 and so on, or of their fractions, that is not below the value.
function ceiling(value) {
  const decade = 10 ** Math.floor(Math.log10(value));
  return value > 0 ? [1, 2, 5, 10].find((step) => step * decade >= value) * decade : 1;
}

// A series is {name, style, steps: [{from, to, value}]}, and the span is {from, to}.
export function plot(caption, series, span) {
  const peakOf = ({ steps }) => Math.max(0, ...steps.map(({ value }) => value));
  const top = ceiling(Math.max(...series.map(peakOf)));
  const x = (seconds) => (Math.max(seconds - span.from, 0) / (span.to - span.from) * WIDTH).toFixed(1);
  const y = (value) => (HEIGHT - value / top * HEIGHT).toFixed(1);
  const line = ({ style, steps }) => svg("path", { class: style, d: steps.map(({ from, to, value }, i) =>
    `${steps[i - 1]?.to >= from ? "V" : `M${x(from)} `}${y(value)}H${x(to)}`).join("") });
  const legend = series.map((each) => styled("item whole", styled(each.style, "━"), ` ${each.name}, peak ${figure(peakOf(each))}`));
  return html("figure", {}, html("figcaption", {}, html("strong", { class: "item" }, caption), legend),
    series.every(({ steps }) => steps.length === 0) ? note("There are no readings yet.") : html("div", { class: "plot quiet small" },
      html("div", { class: "ticks down" }, [top, top / 2, 0].map((value) => styled("", figure(value)))),
      svg("svg", { viewBox: `0 0 ${WIDTH} ${HEIGHT}`, preserveAspectRatio: "none", role: "img", "aria-label": caption },
        svg("path", { class: "grid", d: [0, HEIGHT / 2, HEIGHT].map((at) => `M0 ${at}H${WIDTH}`).join("") }), series.map(line)),
      html("div", { class: "ticks across" }, [span.from, span.to].map((at) => styled("", `${clock(at).slice(5, 16)} UTC`)))));
}
