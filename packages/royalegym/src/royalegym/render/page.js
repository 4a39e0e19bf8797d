// Replays the battle stored in the #data element. To prevent markup injection, names from the
// trace are written only through textContent or as canvas text.
const getElement = (id) => document.getElementById(id);
const data = JSON.parse(getElement("data").textContent);
const { arena, sprites, style } = data;
const TICKS_PER_SECOND = 1000 / data.frames.tick_ms;
const EFFECT_TICKS = 12;
const FLYING_OFFSET_TILES = 0.75;
const [BASE, EVOLUTION, HERO] = [0, 1, 2];

// Decodes a table from `pack_table` (deflated, delta-encoded int32 columns split into byte planes).
// Returns a function that maps a frame index to that frame's rows as objects.
async function unpackTable({ columns, rows }) {
  const packed = Uint8Array.from(atob(rows), (character) => character.charCodeAt(0));
  const inflated = new Blob([packed]).stream().pipeThrough(new DecompressionStream("deflate"));
  const bytes = new Uint8Array(await new Response(inflated).arrayBuffer());
  const width = columns.reduce((sum, [, size]) => sum + size, 0);
  const rowCount = bytes.length / (4 * width);
  const values = new Int32Array(width * rowCount);
  for (let column = 0; column < width; column++) {
    for (let row = 0, sum = 0; row < rowCount; row++) {
      const offset = 4 * column * rowCount + row;
      sum += bytes[offset] | (bytes[offset + rowCount] << 8) | (bytes[offset + 2 * rowCount] << 16) | (bytes[offset + 3 * rowCount] << 24);
      values[row * width + column] = sum;
    }
  }
  const rowsOfFrame = [];
  for (let row = 0; row < rowCount; row++) (rowsOfFrame[values[row * width]] ??= []).push(row);
  return (frame) => (rowsOfFrame[frame] ?? []).map((row) => {
    let offset = row * width;
    return Object.fromEntries(columns.map(([name, size]) =>
      [name, size === 1 ? values[offset++] : [...values.subarray(offset, (offset += size))]]));
  });
}

const tables = {};
for (const [name, table] of Object.entries(data.frames.tables)) tables[name] = await unpackTable(table);
const ticks = [];
while (tables.games(ticks.length).length) ticks.push(tables.games(ticks.length)[0].tick);

const canvas = getElement("board");
const context = canvas.getContext("2d");
const images = new Map();
const toDataUrl = (svg) => `data:image/svg+xml,${encodeURIComponent(svg)}`;
let scale = 1;
let needsRedraw = true;

// Converts an engine position to canvas coordinates, which are in tiles with Blue at the bottom.
const toTiles = (x, y) => [x / arena.subtile, arena.tiles_y - y / arena.subtile];

function drawSvg(svg, x, y, width, height = width, alpha = 1) {
  if (!images.has(svg)) {
    images.set(svg, Object.assign(new Image(), { src: toDataUrl(svg), onload: () => (needsRedraw = true) }));
  }
  context.globalAlpha = alpha;
  if (images.get(svg).complete) context.drawImage(images.get(svg), x - width / 2, y - height / 2, width, height);
  context.globalAlpha = 1;
}

function drawCircle(x, y, radius, fill, stroke, width = 0.09, fraction = 1) {
  context.beginPath();
  context.arc(x, y, Math.abs(radius), -Math.PI / 2, (2 * fraction - 0.5) * Math.PI);
  Object.assign(context, { fillStyle: fill, strokeStyle: stroke, lineWidth: width });
  if (fill) context.fill();
  if (stroke) context.stroke();
}

// Draws the area within `radius` of the segment between `from` and `to`, and the segment itself.
function drawCapsule(from, to, radius, fill, stroke) {
  const normalAngle = Math.atan2(to[1] - from[1], to[0] - from[0]) + Math.PI / 2;
  context.beginPath();
  context.arc(...from, Math.abs(radius), normalAngle, normalAngle + Math.PI);
  context.arc(...to, Math.abs(radius), normalAngle + Math.PI, normalAngle + 2 * Math.PI);
  context.closePath();
  context.moveTo(...from);
  context.lineTo(...to);
  Object.assign(context, { fillStyle: fill, strokeStyle: stroke, lineWidth: 0.13 });
  context.fill();
  context.stroke();
}

function drawText(text, x, y, size, colour) {
  context.save();
  context.resetTransform();
  Object.assign(context, {
    font: `700 ${size * scale}px system-ui, sans-serif`, textAlign: "center", textBaseline: "middle",
    fillStyle: colour, strokeStyle: style.outline, lineWidth: 0.13 * scale, lineJoin: "round",
  });
  const halfWidth = context.measureText(text).width / 2;
  const centre = Math.min(Math.max(x * scale, halfWidth), canvas.width - halfWidth);
  context.strokeText(text, centre, y * scale);
  context.fillText(text, centre, y * scale);
  context.restore();
}

function drawBar(x, y, width, height, fraction, colour) {
  context.fillStyle = style.outline;
  context.fillRect(x - width / 2 - 0.04, y - 0.04, width + 0.08, height + 0.08);
  context.fillStyle = colour;
  context.fillRect(x - width / 2, y, width * Math.min(fraction, 1), height);
}

function drawTower(tower, players) {
  const [x, y] = toTiles(tower.x, tower.y);
  const isKing = tower.tower_slot === 0;
  const size = isKing ? style.kingTiles : style.princessTiles;
  drawSvg(sprites.towers[tower.team][isKing ? 1 + players[tower.team].king_active : 0], x, y, size);
  drawBar(x, y + size * 0.3, size * 0.8, 0.44, tower.hp / tower.max_hp, style.teams[tower.team]);
  drawText(tower.hp, x, y + size * 0.3 + 0.24, 0.46, "#fff");
}

const hasStatus = (unit, bits) => (Math.max(unit.status_flags, 0) & bits) !== 0;
const getForm = (unit) => (hasStatus(unit, style.bits.evolved) ? EVOLUTION : hasStatus(unit, style.bits.hero) ? HERO : BASE);

function getStatusIcons(unit, buffs) {
  const statusIcons = [
    unit.stun_ticks > 0 && sprites.stun,
    unit.isCaptive && sprites.captive,
    ...buffs.filter((buff) => buff.uid === unit.uid).map((buff) => sprites.buffs[buff.buff_id]),
    ...sprites.flags.map(([bit, icon]) => hasStatus(unit, bit) && icon),
  ];
  return [...new Map(statusIcons.filter(Boolean).map((icon) => [icon.shape, icon])).values()];
}

function drawUnits(units, buffs) {
  const getSpriteKey = (entity) => [entity.team, entity.card_id, entity.unit_type, entity.kind, entity.flying, entity.radius, entity.max_hp, getForm(entity)];
  for (const unit of units) unit.isCaptive = units.some((entity) => entity.uid === unit.mount_uid && entity.team !== unit.team);
  const getLayer = (entity) => entity.flying + entity.isCaptive - hasStatus(entity, style.bits.intangible);
  const placedUnits = units.sort((a, b) => getLayer(a) - getLayer(b) || b.y - a.y).map((unit) => {
    const sprite = sprites.units[getSpriteKey(unit)];
    const [x, groundY] = toTiles(unit.x, unit.y);
    const radius = sprite.radiusTiles * (unit.isCaptive ? style.captiveScale : 1);
    drawCircle(x + 0.06, groundY + 0.12, radius * (unit.flying ? 0.7 : 1), "#0004");
    return { unit, sprite, x, y: groundY - FLYING_OFFSET_TILES * unit.flying, radius, statusIcons: getStatusIcons(unit, buffs) };
  });
  for (const { unit, sprite, x, y, radius, statusIcons } of placedUnits) {
    const isTranslucent = unit.deploy_ticks > 0 || hasStatus(unit, style.translucentBits);
    const halo = statusIcons.find((icon) => icon.halo);
    if (halo) drawCircle(x, y, radius * (sprite.form ? style.rimScale : 1) + 0.04, null, halo.tint, 0.14);
    drawSvg(sprite.svg, x, y, 2 * radius * style.tokenScale, undefined, isTranslucent ? 0.55 : 1);
    if (!sprite.shape) drawText(sprite.initials, x, y, radius, "#fff");
    if (unit.deploy_ticks > 0) drawCircle(x, y, radius + 0.1, null, "#fff", 0.12, unit.deploy_ticks / TICKS_PER_SECOND);
    if (unit.shield > 0) drawCircle(x, y, radius, null, "#ffe9a8", 0.14);
  }
  const labels = [];
  for (const { unit, sprite, x, y, radius, statusIcons } of placedUnits) {
    if (unit.hp !== unit.max_hp && !hasStatus(unit, style.bits.intangible)) {
      const [health, width] = [unit.hp / unit.max_hp, 1.6 * radius];
      drawBar(x, y - radius - 0.1, width, 0.15, health, style.teamLights[unit.team]);
      if (health > 1) drawBar(x, y - radius - 0.29, width, 0.15, health - 1, style.overheal);
    }
    if (unit.shield > 0) drawSvg(sprites.shield, x - radius, y - 0.6 * radius, 0.6);
    statusIcons.forEach((icon, index) => drawSvg(icon.svg, x + 0.75 * radius - 0.45 * index, y + 0.7 * radius, 0.54));
    const label = { x, y: y + radius + 0.3, halfWidth: 0.13 * sprite.title.length, name: [unit.team, sprite.title].join() };
    const conflictsWithLabel = (other) => other.name === label.name
      ? Math.hypot(other.x - x, other.y - label.y) < 4
      : Math.abs(other.x - x) < other.halfWidth + label.halfWidth && Math.abs(other.y - label.y) < 0.5;
    const coversUnit = (other) => Math.abs(other.x - x) < label.halfWidth + other.radius / 2 && Math.abs(other.y - label.y) < other.radius;
    const isCovered = hasStatus(unit, style.bits.intangible) && placedUnits.some((other) => other.unit !== unit && Math.hypot(other.x - x, other.y - y) < radius);
    if (!isCovered && !labels.some(conflictsWithLabel) && !placedUnits.some(coversUnit)) {
      labels.push(label);
      drawText(sprite.title, x, label.y, 0.44, "#fff");
    }
  }
}

const getSpellRadiusTiles = (spell) => spell.radius / arena.subtile || style.spellTiles;

const isIdleMarker = (spell, entities) => spell.delay_ticks > style.markerTicks
  && !entities.some((unit) => unit.team === spell.team && unit.card_id === spell.card_id && unit.ability_ticks > 0);

function drawSpell(spell, isAbove, entities) {
  const card = sprites.cards[spell.card_id][spell.form];
  const motion = style.motions[spell.motion];
  const [position, aim, radius] = [toTiles(spell.x, spell.y), toTiles(spell.aim_x, spell.aim_y), getSpellRadiusTiles(spell)];
  const isThrown = motion === "FLIGHT" || motion === "AIRBORNE";
  if (isIdleMarker(spell, entities)) {
    if (!isAbove) drawSvg(card.icon, ...position, 1, 1, 0.6);
  } else if (isAbove) {
    if (motion === "ROLLING") drawBar(position[0], position[1] - 0.3, 2 * radius, 0.6, 1, card.tint);
    // An area that a troop creates gets no icon, because the icon would cover the troop.
    if (isThrown || motion === "ROLLING") drawSvg(card.icon, ...position, 1.3);
    else if (card.is_cast || motion === "FUSE") drawSvg(card.icon, ...position, 1.3, 1.3, 0.6);
  } else if (motion === "ROLLING") {
    context.fillStyle = `${style.teams[spell.team]}44`;
    context.fillRect(position[0] - radius, position[1], 2 * radius, aim[1] - position[1]);
  } else {
    const isPending = isThrown || motion === "FUSE";
    context.setLineDash(isPending ? [0.35, 0.2] : []);
    const ends = isThrown ? [aim, aim] : [position, motion === "PULSING" ? aim : position];
    drawCapsule(...ends, radius, card.tint + (isPending ? "30" : "55"), style.teams[spell.team]);
    context.setLineDash([]);
  }
}

function drawEffect(event, age) {
  const [x, y] = toTiles(event.x, event.y);
  const card = sprites.cards[event.card_id]?.[event.form];
  context.globalAlpha = 1 - age;
  if (event.kind === "blast") drawCircle(x, y, getSpellRadiusTiles(event) * (0.7 + 0.3 * age), `${card.tint}aa`, "#fff");
  else if (event.kind === "death") drawCircle(x, y, event.radius / arena.subtile * (1 + age), "#fff5", style.teamLights[event.team]);
  else if (event.kind === "press") drawCircle(x, y, 0.8 + 1.6 * age, null, style.forms[HERO], 0.16);
  else drawCircle(x, y, 1.6 - age, null, style.teamLights[event.team]);
  if (event.kind === "blast") drawSvg(card.icon, x, y, 1.4, 1.4, 1 - age);
  context.globalAlpha = 1;
}

function drawBoard(frame, time) {
  const width = Math.round(canvas.clientWidth * devicePixelRatio);
  Object.assign(canvas, { width, height: Math.round(width * arena.tiles_y / arena.tiles_x) });
  scale = width / arena.tiles_x;
  context.scale(scale, scale);
  drawSvg(sprites.background, arena.tiles_x / 2, arena.tiles_y / 2, arena.tiles_x, arena.tiles_y);

  const entities = tables.entities(frame);
  const fraction = (time - ticks[frame]) / (ticks[frame + 1] - ticks[frame]);
  const nextEntities = new Map(tables.entities(frame + 1).map((entity) => [entity.uid, entity]));
  for (const entity of entities.filter(({ uid }) => nextEntities.has(uid))) {
    for (const axis of ["x", "y"]) entity[axis] += fraction * (nextEntities.get(entity.uid)[axis] - entity[axis]);
  }
  const towers = entities.filter((entity) => entity.tower_slot >= 0);
  for (const [x, y] of [...arena.king_centers, ...arena.princess_centers.flat()]) {
    if (!towers.some((tower) => tower.x === x && tower.y === y)) drawSvg(sprites.rubble, ...toTiles(x, y), style.princessTiles);
  }
  const spells = tables.spells(frame);
  spells.forEach((spell) => drawSpell(spell, false, entities));
  towers.forEach((tower) => drawTower(tower, tables.players(frame)));
  drawUnits(entities.filter((entity) => entity.tower_slot < 0), tables.buffs(frame));
  for (const projectile of tables.projectiles(frame)) {
    drawCircle(...toTiles(projectile.x, projectile.y), projectile.splash ? 0.2 : 0.12, "#fff", style.teams[projectile.team], 0.07);
  }
  spells.forEach((spell) => drawSpell(spell, true, entities));
  for (const event of data.events) {
    if (event.tick <= time && time < event.tick + EFFECT_TICKS) drawEffect(event, (time - event.tick) / EFFECT_TICKS);
  }
}

function createElement(tag, className, ...children) {
  const node = Object.assign(document.createElement(tag), { className });
  node.append(...children);
  return node;
}

function formatMinutes(tickCount) {
  const seconds = Math.max(Math.ceil(tickCount / TICKS_PER_SECOND), 0);
  return `${Math.floor(seconds / 60)}:${String(seconds % 60).padStart(2, "0")}`;
}

function formatTimeLeft(game, tick) {
  return formatMinutes(game.regular_ticks - tick + (tick > game.regular_ticks ? game.overtime_ticks : 0));
}

function setBackground(node, svg) {
  node.style.backgroundImage = `url("${toDataUrl(svg)}")`;
  return node;
}

function updateChildren(container, parts) {
  if (parts.some((part, index) => !part.isEqualNode(container.children[index]))) container.replaceChildren(...parts);
}

const getNextCardSprite = (player, id) => sprites.cards[id][player.next_forms[player.deck.indexOf(id)] ?? BASE];

// Returns the CSS class and the status text of the player's ability `index`.
function getAbilityStatus(player, index, owners) {
  const formatSeconds = (tickCount) => `${(tickCount / TICKS_PER_SECOND).toFixed(1)} s`;
  const activeTicks = Math.max(0, ...owners.map((unit) => unit.ability_ticks));
  if (activeTicks) return ["active", `active ${formatSeconds(activeTicks)}`];
  if (player.ability_spent[index]) return ["", "spent"];
  if (player.ability_cooldown[index] > 0) return ["", `in ${formatSeconds(player.ability_cooldown[index])}`];
  if (!owners.some((unit) => hasStatus(unit, style.bits.unspent))) return ["", "not in play"];
  return player.elixir_milli < 1000 * player.ability_cost[index] ? ["", "needs elixir"] : ["ready", "ready"];
}

function createAbilityButtons(player, units) {
  return player.ability_card.slice(0, player.buttons).map((id, index) => {
    const [state, text] = getAbilityStatus(player, index, units.filter((unit) => unit.card_id === id));
    const parts = [["b", player.ability_cost[index]], ["span", sprites.cards[id][BASE].title], ["em", text]];
    const node = createElement("div", `ability ${state}`, ...parts.map(([tag, part]) => createElement(tag, "", part)));
    return setBackground(node, getNextCardSprite(player, id).icon);
  });
}

function updatePlayerPanel(player, team, entities) {
  const panel = getElement(`player${team}`);
  const faces = [...player.hand, player.next_card].map((id, slot) => {
    if (id < 0) return createElement("div", "card");
    const card = getNextCardSprite(player, id);
    const cost = player.hand_costs[slot] ?? card.elixir;
    const face = createElement("div", "card", createElement("b", "", cost), createElement("span", "", card.title));
    face.classList.toggle("dimmed", slot === player.hand.length || player.elixir_milli < 1000 * cost);
    const [form, plays, cycle] = [player.forms, player.evo_plays, player.evo_cycle].map((row) => row[player.deck.indexOf(id)]);
    if (form === EVOLUTION) face.append(setBackground(createElement("i", ""), sprites.charges[[plays, cycle]]));
    return setBackground(face, card.svg);
  });
  updateChildren(panel.querySelector(".hand"), faces);
  updateChildren(panel.querySelector(".abilities"), createAbilityButtons(player, entities.filter((unit) => unit.team === team)));
  panel.querySelector(".troop").textContent = sprites.troops[team];
  panel.querySelector(".elixir div").style.width = `${player.elixir_milli / 100}%`;
  panel.querySelector(".elixir span").textContent = Math.floor(player.elixir_milli / 1000);
  getElement(`crowns${team}`).textContent = `${["Blue", "Red"][team]} \u265b ${player.crowns}`;
}

let time = ticks[0];
let isPlaying = true;
let shownLineCount = -1;

const lines = data.lines.map((line) => {
  const button = createElement("button", "", createElement("time", "", formatTimeLeft(tables.games(0)[0], line.tick)), line.text);
  button.onclick = () => seekToTick(line.tick);
  return createElement("li", `team${line.team}${line.is_major ? "" : " minor"}`, button);
});

function renderPage() {
  const frame = ticks.findLastIndex((tick) => tick <= time);
  const [game] = tables.games(frame);
  drawBoard(frame, time);
  tables.players(frame).forEach((player, team) => updatePlayerPanel(player, team, tables.entities(frame)));
  getElement("clock").textContent = formatTimeLeft(game, game.tick);
  getElement("phase").textContent = [game.overtime && "OVERTIME", game.elixir_rate > 1 && `x${game.elixir_rate} ELIXIR`].filter(Boolean).join(" ");
  getElement("result").textContent = ["Blue wins", "Red wins", "Draw"][game.winner] ?? "";
  getElement("scrub").value = game.tick;
  const pastLineCount = data.lines.filter((line) => line.tick <= time).length;
  if (pastLineCount !== shownLineCount) {
    shownLineCount = pastLineCount;
    lines.forEach((line, index) => line.classList.toggle("future", index >= pastLineCount));
    getElement("events").scrollTop = (lines[pastLineCount - 1]?.offsetTop ?? 0) - 0.7 * getElement("events").clientHeight;
  }
}

function seekToTick(tick) {
  time = Math.min(Math.max(tick, ticks[0]), ticks.at(-1));
  needsRedraw = false;
  renderPage();
}

function setPlaying(value) {
  isPlaying = value;
  getElement("play").textContent = value ? "Pause" : "Play";
  if (value && time >= ticks.at(-1)) seekToTick(ticks[0]);
}

function animateFrame(previousMs, currentMs) {
  if (isPlaying) {
    seekToTick(time + Math.min(currentMs - previousMs, 250) / data.frames.tick_ms * getElement("speed").value);
    if (time >= ticks.at(-1)) setPlaying(false);
  } else if (needsRedraw) {
    seekToTick(time);
  }
  requestAnimationFrame((nextMs) => animateFrame(currentMs, nextMs));
}

document.title = getElement("title").textContent = data.title;
canvas.style.aspectRatio = `${arena.tiles_x} / ${arena.tiles_y}`;
getElement("events").append(...lines);
Object.assign(getElement("scrub"), { max: ticks.at(-1), min: ticks[0], oninput: ({ target }) => seekToTick(+target.value) });
getElement("play").onclick = () => setPlaying(!isPlaying);
addEventListener("resize", () => (needsRedraw = true));
addEventListener("keydown", (event) => {
  const stepTicks = event.shiftKey ? TICKS_PER_SECOND : 1;
  const tick = { ArrowLeft: time - stepTicks, ArrowRight: time + stepTicks, Home: -Infinity, End: Infinity }[event.key];
  if (event.altKey || event.ctrlKey || event.metaKey || (tick === undefined && event.key !== " ")) return;
  event.preventDefault();
  setPlaying(event.key === " " && !isPlaying);
  seekToTick(Math.floor(tick ?? time));
});
const linkedTick = /^#tick=(\d+)$/.exec(location.hash);
setPlaying(!linkedTick);
seekToTick(linkedTick ? +linkedTick[1] : ticks[0]);
requestAnimationFrame((now) => animateFrame(now, now));
