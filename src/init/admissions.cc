#include "init/admissions.h"

#include "confine/listed_programs.h"
#include "init/tracee.h"

namespace sandboxctl::init {

bool Admissions::is_starting(pid_t pid) const {
  const auto found = open_.find(pid);
  return found != open_.end() && found->second();
}

void Admissions::before_exec(pid_t pid) {
  if (open_.contains(pid) && !confine::is_env(program_of(pid))) open_.erase(pid);
}

}  // namespace sandboxctl::init
