#include "report.h"

#include <cmath>
#include <nlohmann/json.hpp>

#include "text.h"

namespace proa::cli {
namespace {

using Json = nlohmann::ordered_json;
using Lines = std::vector<std::vector<std::string>>;

std::string heading(std::string key) {
  if (key.ends_with("_ms") || key.ends_with("_bytes")) key.erase(key.rfind('_'));
  std::ranges::replace(key, '_', ' ');
  return key;
}

// The sign of a NaN means nothing.
std::string number_text(double number) { return std::isnan(number) ? "nan" : fmt::format("{:.6g}", number); }

std::string with_prefix(double value, const char* unit) {
  const char* prefix = " kMGT";
  for (; value >= 999.5 && prefix[1] != 0; ++prefix) value /= 1000;
  return fmt::format("{:.3g} {}{}", value, *prefix == ' ' ? "" : std::string(1, *prefix), unit);
}

std::string cell(const std::string& key, const Value& value) {
  if (const auto* flag = std::get_if<bool>(&value)) return *flag ? "yes" : "no";
  if (const auto* text = std::get_if<std::string>(&value)) {
    // TFLite's converter joins the names of all that it fused.
    return printable(key == "node" && text->find(';') < text->size() ? text->substr(0, text->find(';')) + ";..."
                                                                     : *text);
  }
  if (const auto* shape = std::get_if<std::vector<int64_t>>(&value)) return shape_text(*shape);
  if (const auto* count = std::get_if<int64_t>(&value)) {
    if (key.ends_with("_bytes")) return with_prefix(double(*count), "B");
    return key == "macs" && *count >= 1000 ? with_prefix(double(*count), "") : std::to_string(*count);
  }
  const auto* number = std::get_if<double>(&value);
  if (number == nullptr) return "";
  return key.ends_with("_ms") ? fmt::format("{:.4g} ms", *number) : number_text(*number);
}

size_t display_width(const std::string& text) {
  return std::ranges::count_if(text, [](char byte) { return (byte & 0xC0) != 0x80; });
}

// Columns with nothing under their heading are left out.
std::string aligned(const Lines& lines, size_t heading_lines, const std::string& indent) {
  std::vector<std::string> rendered(lines.size(), indent);
  for (size_t column = 0; column < lines[0].size(); ++column) {
    const auto width_in = [&](const auto& line) { return display_width(line[column]); };
    if (std::none_of(lines.begin() + heading_lines, lines.end(), width_in)) continue;
    const size_t width = width_in(std::ranges::max(lines, {}, width_in));
    for (size_t row = 0; row < lines.size(); ++row) {
      rendered[row].append(lines[row][column]).append(width + 2 - width_in(lines[row]), ' ');
    }
  }
  std::string text;
  for (const std::string& line : rendered) text += line.substr(0, line.find_last_not_of(' ') + 1) + "\n";
  return text;
}

std::string table_text(const Table& table) {
  Lines lines(1);
  for (const std::string& column : table.columns) lines[0].push_back(heading(column));
  for (const std::vector<Value>& row : table.rows) {
    lines.emplace_back();
    for (size_t i = 0; i < row.size(); ++i) lines.back().push_back(cell(table.columns[i], row[i]));
  }
  return heading(table.key) + ":\n" + aligned(lines, 1, "  ");
}

struct ToJson {
  Json operator()(std::monostate) const { return nullptr; }
  // JSON has no numbers for these.
  Json operator()(double number) const { return std::isfinite(number) ? Json(number) : Json(number_text(number)); }
  Json operator()(const auto& value) const { return value; }
};

}  // namespace

Report::Report(std::vector<Flag>& flags) { flags.push_back({"--json", "", "Print the report as JSON", &json_}); }

void Report::add(std::string key, Value value) {
  if (parts_.empty() || !parts_.back().key.empty()) parts_.push_back({"", {}, {{}}});
  parts_.back().columns.push_back(std::move(key));
  parts_.back().rows[0].push_back(std::move(value));
}

void Report::add(Table table) { parts_.push_back(std::move(table)); }

void Report::print() const { fmt::print("{}", json_ ? as_json() : as_text()); }

std::string Report::as_text() const {
  std::string text;
  for (const Table& part : parts_) {
    if (part.rows.empty()) continue;
    if (!text.empty()) text += '\n';
    if (!part.key.empty()) {
      text += table_text(part);
      continue;
    }
    Lines facts;
    for (size_t i = 0; i < part.columns.size(); ++i) {
      facts.push_back({heading(part.columns[i]), cell(part.columns[i], part.rows[0][i])});
    }
    text += aligned(facts, 0, "");
  }
  return text;
}

std::string Report::as_json() const {
  Json report = Json::object();
  for (const Table& part : parts_) {
    if (!part.key.empty()) report[part.key] = Json::array();
    for (const std::vector<Value>& row : part.rows) {
      Json& object = part.key.empty() ? report : report[part.key].emplace_back();
      for (size_t i = 0; i < row.size(); ++i) object[part.columns[i]] = std::visit(ToJson(), row[i]);
    }
  }
  return report.dump(2, ' ', false, Json::error_handler_t::replace) + "\n";
}

}  // namespace proa::cli
