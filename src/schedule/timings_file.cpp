#include "schedule/timings_file.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <filesystem>
#include <nlohmann/json.hpp>

#include "core/mapped_file.h"
#include "core/text.h"

namespace proa {
namespace {

using Json = nlohmann::json;

constexpr std::string_view kFormat = "proa-timings";
constexpr int kVersion = 1;

double time_at(const Json& entry, const char* key) {
  constexpr double kLongest = 1e18;
  const double ns = entry.at(key);
  if (!(ns >= 0 && ns <= kLongest)) fail(Status::invalid_argument, "expected {} to be a time, got {}", key, ns);
  return ns;
}

Timings from_json(const Json& file) {
  if (!file.is_object() || file.value("format", Json()) != kFormat)
    fail(Status::invalid_argument, "it is some other JSON");
  if (const int version = file.at("version"); version != kVersion) {
    fail(Status::unsupported, "its format has version {}; this Proa reads version {}", version, kVersion);
  }
  Timings timings;
  for (const Json& table : file.at("tables")) {
    auto& kinds = timings.tables[{table.at("machine"), table.at("proa"), table.at("backend"), table.at("identity")}];
    for (const Json& kind : table.at("kernels")) {
      for (const Json& sample : kind.at("samples")) {
        kinds[{kind.at("kernel"), kind.at("operation"), kind.at("threads")}][sample.at("shapes")] = {
            time_at(sample, "estimate_ns"), time_at(sample, "ns")};
      }
    }
  }
  for (const Json& plan : file.at("plans")) {
    SavedPlan& saved = timings.plans[{{plan.at("machine"), plan.at("proa")}, plan.at("model")}];
    if (plan.contains("overlap")) saved.overlap = time_at(plan, "overlap");
    for (const Json& step : plan.at("steps")) {
      saved.steps[{step.at("graph"), step.at("last_node")}] = {step.at("backend"), step.at("kernel"),
                                                               step.at("threads"), step.at("nodes")};
    }
  }
  return timings;
}

double in_tenths(double ns) { return std::round(ns * 10) / 10; }

Json to_json(const Timings& timings) {
  Json file = {{"format", kFormat}, {"version", kVersion}, {"tables", Json::array()}, {"plans", Json::array()}};
  for (const auto& [source, table] : timings.tables) {
    Json kinds = Json::array();
    for (const auto& [kind, samples] : table) {
      Json& added =
          kinds.emplace_back(Json{{"kernel", kind.kernel}, {"operation", kind.operation}, {"threads", kind.threads}});
      for (const auto& [shapes, sample] : samples) {
        added["samples"].push_back(
            {{"shapes", shapes}, {"estimate_ns", in_tenths(sample.estimate)}, {"ns", in_tenths(sample.ns)}});
      }
    }
    file["tables"].push_back({{"machine", source.machine},
                              {"proa", source.version},
                              {"backend", source.backend},
                              {"identity", source.identity},
                              {"kernels", std::move(kinds)}});
  }
  for (const auto& [key, plan] : timings.plans) {
    Json& added = file["plans"].emplace_back(Json{
        {"machine", key.first.machine}, {"proa", key.first.version}, {"model", key.second}, {"steps", Json::array()}});
    if (plan.overlap) added["overlap"] = *plan.overlap;
    for (const auto& [where, step] : plan.steps) {
      added["steps"].push_back({{"graph", where.first},
                                {"last_node", where.second},
                                {"backend", step.backend},
                                {"kernel", step.kernel},
                                {"threads", step.threads},
                                {"nodes", step.node_count}});
    }
  }
  return file;
}

void check_system(bool succeeded, const std::string& path) {
  if (!succeeded) fail(Status::file_error, "cannot write {}: {}", quote(path), std::generic_category().message(errno));
}

using File = std::unique_ptr<std::FILE, int (*)(std::FILE*)>;

// A writer replaces the file, so the lock counts only if the path still leads to the file that was locked.
File lock(const std::string& path, struct stat& facts) {
  for (struct stat named = {};;) {
    File file(std::fopen(path.c_str(), "a+e"), std::fclose);
    check_system(file != nullptr, path);
    check_system(TEMP_FAILURE_RETRY(flock(fileno(file.get()), LOCK_EX)) == 0 && fstat(fileno(file.get()), &facts) == 0,
                 path);
    if (stat(path.c_str(), &named) == 0 && named.st_ino == facts.st_ino) return file;
  }
}

}  // namespace

Timings read_timings(const std::string& path) {
  const MappedFile file(path);
  // So it is while its first writer has it locked.
  if (file.bytes().empty()) return {};
  const std::string_view text(reinterpret_cast<const char*>(file.bytes().data()), file.bytes().size());
  const auto is_shallow = [](int depth, Json::parse_event_t, const Json&) {
    if (depth > 16) fail(Status::invalid_argument, "it is nested too deeply");
    return true;
  };
  try {
    return from_json(Json::parse(text, is_shallow));
  } catch (const Json::exception& error) {
    fail(Status::invalid_argument, "{} is not a timings file: {}", quote(path), quote(error.what()));
  } catch (const Error& error) {
    fail(error.status(), "{} cannot be used as a timings file: {}", quote(path), error.what());
  }
}

Timings add_to_timings_file(const std::string& path, const Timings& added) {
  struct stat facts = {};
  const File locked = lock(path, facts);
  Timings all = read_timings(path);
  all.merge(added);
  const std::string text = to_json(all).dump(1, ' ', false, Json::error_handler_t::replace) + "\n";

  const std::string target = std::filesystem::canonical(path);
  std::string unfinished = target + ".XXXXXX";
  const int descriptor = mkostemp(unfinished.data(), O_CLOEXEC);
  check_system(descriptor >= 0, path);
  const File file(fdopen(descriptor, "w"), std::fclose);
  const bool is_written = file && std::fwrite(text.data(), 1, text.size(), file.get()) == text.size() &&
                          std::fflush(file.get()) == 0 && fchmod(descriptor, facts.st_mode) == 0 &&
                          fsync(descriptor) == 0 && std::rename(unfinished.c_str(), target.c_str()) == 0;
  const int problem = errno;
  if (!is_written) unlink(unfinished.c_str());
  errno = problem;
  check_system(is_written, path);
  return all;
}

}  // namespace proa
