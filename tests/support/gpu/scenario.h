// What the stand-in driver libraries share: a scenario of `key=value` lines, faults, and a journal of calls.
// Both files are in the folder that FAKE_GPU names.

#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <fstream>
#include <map>
#include <string>
#include <unistd.h>

using std::string;
using std::to_string;

static std::map<string, string> scenario;

static string in_folder(const char *name) { return string(getenv("FAKE_GPU")) + "/" + name; }

static void load_scenario() {
  scenario.clear();
  std::ifstream file(in_folder("scenario.txt"));
  for (string line; getline(file, line);) scenario[line.substr(0, line.find('='))] = line.substr(line.find('=') + 1);
}

static void journal(const string &event) {
  std::ofstream(in_folder("journal.txt"), std::ios::app) << to_string(getpid()) + " " + event + "\n";
}

static bool has(const string &key) { return scenario.count(key); }
static unsigned long long number(const string &key) { return has(key) ? std::stoull(scenario[key]) : 0; }

// The error code that the scenario gives this call, if it does not make it hang or crash.
static int fault(const string &prefix, const string &call) {
  const string key = prefix + "fail." + (has(prefix + "fail." + call) ? call : "all");
  if (!has(key)) return 0;
  if (scenario[key] == "crash") raise(SIGKILL);
  if (scenario[key] == "hang") {
    signal(SIGTERM, SIG_IGN);
    journal("hang");
    for (;;) pause();
  }
  return number(key);
}
