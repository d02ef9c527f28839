/* The exec hook. `run` and `env` put it in LD_PRELOAD, and it hands compilers to cudashim. It decides nothing.

   A program is caught where it is started, by the wrappers of exec and posix_spawn. If its caller is static or was
   started before the hook, the constructor catches it instead. The call goes to `run`, which answers with what to
   exec. If `run` does not answer it goes to the launcher, and if that cannot start the program runs as it was asked.

   The wrappers run between vfork and exec, so they allocate only on the stack. The library is linked with no symbol
   version and calls stat by its number, so that one build serves any glibc. NAMES comes from hook.py. */

#define _GNU_SOURCE
#include <alloca.h>
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <link.h>
#include <spawn.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/un.h>
#include <unistd.h>

#ifndef __GLIBC__
#error the exec hook needs glibc
#endif

/* Before glibc 2.34 these are in libdl, which a program may lack. Linking it would slow the start of every process. */
#pragma weak dlsym
#pragma weak dladdr
extern void *__libc_dlopen_mode(const char *, int) __attribute__((weak));
extern void *__libc_dlsym(void *, const char *) __attribute__((weak));
#define DL(name) (&name ?: (__typeof__(&name))__libc_dlsym(__libc_dlopen_mode("libdl.so.2", RTLD_LAZY), #name))
#define NEXT(name) ((__typeof__(&name))DL(dlsym)(RTLD_NEXT, #name))
#define PATH_BYTES 4096
#define MAX_ANSWER_BYTES (256 * 1024)

typedef char *const *Words;
typedef struct { /* How a program is to be started: by exec unless `spawns`, and by way of PATH if `searches`. */
  bool searches, spawns;
  pid_t *pid;
  const posix_spawn_file_actions_t *actions;
  const posix_spawnattr_t *attributes;
} How;

extern const ElfW(Ehdr) __ehdr_start __attribute__((visibility("hidden")));
static __typeof__(&execvpe) real_exec[2];
static __typeof__(&posix_spawn) real_spawn[2];
static const char *own_path;    /* Our entry in LD_PRELOAD. */
static char *settings[64];      /* The CUDASHIM_ variables that this process started with. */
static bool spawns_elsewhere;   /* Whether posix_spawn may change directory, which its caller cannot see. */
static struct { pid_t pid; Words argv, envp; char *program; } compiler; /* Set if this process is a planned one. */

/* ---- Environments ---- */

static size_t count(Words words) {
  size_t number = 0;
  while (words[number]) number++;
  return number;
}

/* `name` may be a whole NAME=VALUE. getenv will not do, as bash has its own. */
static char *value_of(Words envp, const char *name) {
  size_t length = strcspn(name, "=");
  for (; *envp; envp++)
    if (!strncmp(*envp, name, length) && (*envp)[length] == '=') return *envp + length + 1;
  return NULL;
}

/* Copy `envp` to `result`, setting each NAME=VALUE of `changes` and removing each bare NAME. */
static Words changed(Words envp, Words changes, char **result) {
  size_t size = 0;
  for (Words entry = envp; *entry; entry++) {
    size_t length = strcspn(*entry, "=");
    Words change = changes;
    while (*change && (strcspn(*change, "=") != length || strncmp(*change, *entry, length))) change++;
    if (!*change || (*change)[length]) result[size++] = *change ? *change : *entry;
  }
  for (; *changes; changes++)
    if (strchr(*changes, '=') && !value_of(envp, *changes)) result[size++] = *changes;
  result[size] = NULL;
  return result;
}
#define CHANGED(envp, changes) changed(envp, changes, alloca((count(envp) + count(changes) + 1) * sizeof(char *)))

/* List in `changes` what puts the hook back into an environment, or takes it out. `text` has room for LD_PRELOAD. */
static void hook_changes(Words envp, bool wanted, char *text, char **changes) {
  const char *list = value_of(envp, "LD_PRELOAD"), *launcher = value_of(envp, "CUDASHIM_HOOK");
  const char *name = list ? strstr(list, strrchr(own_path, '/')) : NULL;
  char *start = stpcpy(text, "LD_PRELOAD=");
  if (wanted && !name) {
    strcpy(list && *list ? stpcpy(stpcpy(start, list), ":") : start, own_path);
    *changes++ = text;
  } else if (!wanted && name) {
    const char *first = name, *rest = name + strcspn(name, ": ");
    while (first > list && !strchr(": ", *--first)) continue;
    strcpy(mempcpy(start, list, first - list), rest + (first == list && *rest));
    *changes++ = *start ? text : "LD_PRELOAD";
  }
  for (Words setting = settings; wanted && !launcher && *setting; setting++)
    if (!value_of(envp, *setting)) *changes++ = *setting;
  if (launcher && !*launcher) *changes++ = "CUDASHIM_HOOK";
  *changes = NULL;
}
#define PRELOAD_BYTES(envp) (strlen(value_of(envp, "LD_PRELOAD") ?: "") + strlen(own_path) + 16)

/* An empty CUDASHIM_HOOK is how `env --undo` switches off a shell that has us loaded. Another user, a container or
   a noexec mount may have no way to load us, and ldd must not list us. */
static bool is_wanted(Words envp) {
  const char *launcher = value_of(envp, "CUDASHIM_HOOK");
  return (!launcher || *launcher) && !value_of(envp, "LD_TRACE_LOADED_OBJECTS") && !access(own_path, R_OK | X_OK);
}

/* ---- Programs ---- */

static bool status_of(const char *path, struct stat *status) {
  return !syscall(SYS_newfstatat, AT_FDCWD, path, status, 0);
}

static bool same_file(const char *one, const char *other) {
  struct stat a, b;
  return one && status_of(one, &a) && status_of(other, &b) && a.st_dev == b.st_dev && a.st_ino == b.st_ino;
}

/* Whether a file's name, less any target and version, is among NAMES. */
static bool is_compiler(const char *path) {
  const char *name = strrchr(path, '/') ? strrchr(path, '/') + 1 : path, *end = name + strlen(name), *part;
  for (;; end = part - 1) {
    for (part = end; part > name && part[-1] != '-';) part--;
    if (part == name || (strspn(part, "0123456789.") < (size_t)(end - part) && strcmp(part, "posix"))) break;
  }
  for (const char *known = NAMES; *known; known = strchr(known, ' ') + 1)
    if (!strncmp(known, part, end - part) && known[end - part] == ' ') return true;
  return false;
}

static const char *on_path(const char *name, char *found) {
  const char *folder = value_of(environ ?: (char *[]){NULL}, "PATH") ?: "/bin:/usr/bin";
  struct stat status;
  for (size_t length; !strchr(name, '/'); folder += length + 1) {
    if ((length = strcspn(folder, ":")) + strlen(name) + 3 < PATH_BYTES) {
      strcpy(stpcpy(length ? mempcpy(found, folder, length) : stpcpy(found, "."), "/"), name);
      if (status_of(found, &status) && S_ISREG(status.st_mode) && !access(found, X_OK)) return found;
    }
    if (!folder[length]) return "";
  }
  return name;
}

typedef enum { OTHER, NATIVE, FOREIGN } Format; /* FOREIGN is a binary that cannot load us, such as a 32-bit one. */

static Format format_of(const char *path) {
  ElfW(Ehdr) header;
  int file = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
  if (file < 0) return OTHER;
  bool is_elf = read(file, &header, sizeof header) == sizeof header && !memcmp(header.e_ident, ELFMAG, SELFMAG);
  close(file);
  if (!is_elf) return OTHER;
  bool is_ours = header.e_ident[EI_CLASS] == __ehdr_start.e_ident[EI_CLASS] && header.e_machine == __ehdr_start.e_machine;
  return is_ours ? NATIVE : FOREIGN;
}

/* ---- Talking to `run`; server.py has the other end ---- */

static bool transfer(int socket, char *data, size_t size, bool sending) {
  for (ssize_t done; size; data += done, size -= done) {
    done = sending ? send(socket, data, size, MSG_NOSIGNAL) : recv(socket, data, size, 0);
    if (done < 0 && errno == EINTR) done = 0;
    else if (done <= 0) return false;
  }
  return true;
}

/* Send `run` a call, and return the socket on which it will answer, or -1. */
static int tell_run(char kind, int status, const char *path, Words argv, Words envp) {
  const char *name = value_of(envp, "CUDASHIM_RUN");
  struct sockaddr_un address = {AF_UNIX, ""};
  struct stat root, here;
  char buffer[16384], cwd[PATH_BYTES];
  if (!name || strlen(name) > 100 || !getcwd(cwd, sizeof cwd) || !status_of("/", &root) || !status_of(".", &here)) return -1;
  int connection = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
  if (connection < 0) return -1;
  struct timeval patience = {10, 0};
  setsockopt(connection, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof patience);
  setsockopt(connection, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience);
  socklen_t length = stpcpy(address.sun_path + 1, name) - (char *)&address, size = sizeof(struct ucred);
  struct ucred peer; /* Once `run` is gone, anybody can take its address. */
  bool fine = !connect(connection, (struct sockaddr *)&address, length) &&
              !getsockopt(connection, SOL_SOCKET, SO_PEERCRED, &peer, &size) && peer.uid == syscall(SYS_geteuid);
  uint64_t numbers[] = {status, count(argv), root.st_dev, root.st_ino, here.st_dev, here.st_ino};
  buffer[0] = kind;
  char *end = mempcpy(buffer + 1, numbers, sizeof numbers);
  for (Words *list = (Words[]){(char *[]){cwd, (char *)path, NULL}, argv, envp, NULL}; *list; list++)
    for (Words word = *list; *word && fine; word++) {
      size_t bytes = strlen(*word) + 1;
      if (bytes <= (size_t)(buffer + sizeof buffer - end)) end = mempcpy(end, *word, bytes);
      else fine = transfer(connection, buffer, end - buffer, true) && transfer(connection, *word, bytes, true), end = buffer;
    }
  if (fine && transfer(connection, buffer, end - buffer, true) && !shutdown(connection, SHUT_WR)) return connection;
  close(connection);
  return -1;
}

/* Wait while `run` looks at what a compiler has left: the build may delete it as soon as we are gone. */
static void report_exit(int status, void *unused __attribute__((unused))) {
  if (getpid() != compiler.pid || (!status && !value_of(compiler.envp, "CUDASHIM_TELL"))) return;
  int connection = tell_run('E', status, compiler.program, compiler.argv, compiler.envp);
  if (connection >= 0) transfer(connection, &(char){0}, 1, false), close(connection);
}

/* ---- Starting programs. These return 0 or an error number, if they return. ---- */

static int start(How how, const char *file, Words argv, Words envp) {
  if (!real_exec[0]) {
    real_spawn[0] = NEXT(posix_spawn), real_spawn[1] = NEXT(posix_spawnp);
    real_exec[1] = NEXT(execvpe), real_exec[0] = NEXT(execve);
  }
  if (!file) return 0;
  if (how.spawns) return real_spawn[how.searches](how.pid, file, how.actions, how.attributes, argv, envp);
  real_exec[how.searches](file, argv, envp);
  return errno;
}

/* The answer is three numbers, then the program, its arguments and the changes to its environment. */
static int start_as_answered(How how, const char *path, Words argv, Words envp) {
  uint32_t sizes[3]; /* Bytes, arguments and changes. */
  int connection = how.spawns && spawns_elsewhere ? -1 : tell_run('C', 0, path, argv, envp);
  if (connection < 0) return ENOENT;
  bool fine = transfer(connection, (char *)sizes, sizeof sizes, false) && sizes[0] <= MAX_ANSWER_BYTES;
  char *program = fine ? alloca(sizes[0]) : NULL, *text = program;
  fine = fine && transfer(connection, program, sizes[0], false);
  close(connection);
  if (!fine) return ENOENT;
  char **words = alloca((sizes[1] + sizes[2] + 2) * sizeof(char *)), **changes = words + sizes[1] + 1;
  for (char **word = words; word < changes + sizes[2]; word++)
    *word = word == changes - 1 ? NULL : (text += strlen(text) + 1);
  changes[-1] = changes[sizes[2]] = NULL;
  return start(how, program, words, CHANGED(envp, changes));
}

static int reroute(How how, const char *path, Words argv, Words envp) {
  char *launcher = value_of(envp, "CUDASHIM_HOOK");
  if (!launcher || !*launcher || !argv || !*argv || *(value_of(envp, "CUDASHIM_PLANNED") ?: "")) return ENOENT;
  if (same_file(value_of(envp, "CUDASHIM_SEEN"), path)) return ENOENT;
  how.searches = false;
  if (!start_as_answered(how, path, argv, envp)) return 0;
  char **words = alloca((count(argv) + 4) * sizeof(char *));
  words[0] = launcher, words[1] = "--exec", words[2] = (char *)path;
  memcpy(words + 3, argv, (count(argv) + 1) * sizeof(char *));
  return start(how, launcher, words, envp);
}

static int intercept(How how, const char *file, Words argv, Words envp) {
  if (!own_path) return start(how, file, argv, envp);
  char found[PATH_BYTES], *changes[sizeof settings / sizeof *settings + 2];
  const char *path = how.searches ? on_path(file, found) : file;
  Format format = *path == '/' || !(how.spawns && spawns_elsewhere) ? format_of(path) : OTHER;
  envp = envp ?: (char *[]){NULL};
  bool wanted = format != FOREIGN && is_wanted(envp);
  hook_changes(envp, wanted, alloca(PRELOAD_BYTES(envp)), changes);
  envp = CHANGED(envp, changes);
  /* A script is passed by: the real compiler beneath it is met with the flags that the script has added. */
  bool rerouted = wanted && format == NATIVE && is_compiler(path) && !access(path, X_OK) && !reroute(how, path, argv, envp);
  return rerouted ? 0 : start(how, file, argv, envp);
}

static int exec(bool searches, const char *file, Words argv, Words envp) {
  errno = intercept((How){.searches = searches}, file, argv, envp);
  return -1;
}

static int exec_listed(bool searches, bool has_envp, const char *file, const char *first, va_list rest) {
  size_t size = 1;
  va_list counting;
  va_copy(counting, rest);
  for (const char *word = first; word; word = va_arg(counting, char *)) size++;
  va_end(counting);
  char **argv = alloca(size * sizeof(char *));
  for (size_t place = 0; place < size; place++) argv[place] = place ? va_arg(rest, char *) : (char *)first;
  return exec(searches, file, argv, has_envp ? va_arg(rest, Words) : environ);
}

/* system and popen start their shell from inside the C library, with the process's own environment. */
static void restore_environment(void) {
  char *changes[sizeof settings / sizeof *settings + 2];
  Words envp = environ ?: (char *[]){NULL};
  if (!own_path || !is_wanted(envp)) return;
  hook_changes(envp, true, alloca(PRELOAD_BYTES(envp)), changes);
  for (Words change = changes; *change; change++) putenv(strdup(*change));
}

/* ---- What the C library's callers meet ---- */

int execve(const char *path, Words argv, Words envp) { return exec(false, path, argv, envp); }
int execv(const char *path, Words argv) { return exec(false, path, argv, environ); }
int execvpe(const char *file, Words argv, Words envp) { return exec(true, file, argv, envp); }
int execvp(const char *file, Words argv) { return exec(true, file, argv, environ); }
int system(const char *command) { return restore_environment(), NEXT(system)(command); }
FILE *popen(const char *command, const char *mode) { return restore_environment(), NEXT(popen)(command, mode); }

#define LISTED(name, searches, has_envp)                               \
  int name(const char *file, const char *first, ...) {                 \
    va_list rest;                                                      \
    va_start(rest, first);                                             \
    int result = exec_listed(searches, has_envp, file, first, rest);   \
    va_end(rest);                                                      \
    return result;                                                     \
  }
LISTED(execl, false, false)
LISTED(execlp, true, false)
LISTED(execle, false, true)

#define SPAWN(name, searches)                                                                                  \
  int name(pid_t *pid, const char *file, const posix_spawn_file_actions_t *actions,                            \
           const posix_spawnattr_t *attributes, Words argv, Words envp) {                                      \
    return intercept((How){searches, true, pid, actions, attributes}, file, argv, envp);                       \
  }
SPAWN(posix_spawn, false)
SPAWN(posix_spawnp, true)

#define CHDIR(name, Place)                                                                                     \
  int name(posix_spawn_file_actions_t *actions, Place place) {                                                 \
    return spawns_elsewhere = true, NEXT(name) ? NEXT(name)(actions, place) : ENOSYS;                          \
  }
#if __GLIBC_PREREQ(2, 29)
CHDIR(posix_spawn_file_actions_addchdir_np, const char *)
CHDIR(posix_spawn_file_actions_addfchdir_np, int)
#endif

/* AddressSanitizer aborts unless its runtime is the first library that this lists, so in its programs we are left out. */
typedef int Visit(struct dl_phdr_info *, size_t, void *);
typedef struct { Visit *visit; void *data; } Visitor;
extern void __asan_init(void) __attribute__((weak));

static int visit_others(struct dl_phdr_info *library, size_t size, void *data) {
  Visitor *visitor = data;
  return library->dlpi_addr == (ElfW(Addr))&__ehdr_start ? 0 : visitor->visit(library, size, visitor->data);
}

int dl_iterate_phdr(Visit *visit, void *data) {
  static __typeof__(&dl_iterate_phdr) real;
  real = real ?: NEXT(dl_iterate_phdr);
  return __asan_init ? real(visit_others, &(Visitor){visit, data}) : real(visit, data);
}

__attribute__((constructor)) static void loaded(int argc, char **argv, char **envp) {
  static char copies[32768]; /* A program may write over its environment, to change its title. */
  char *room = copies, **setting = settings, program[PATH_BYTES] = "";
  int saved = errno;
  Dl_info self;
  start((How){0}, NULL, NULL, NULL);
  if (argc < 1 || !*(value_of(envp, "CUDASHIM_HOOK") ?: "") || !DL(dladdr)(settings, &self) || *self.dli_fname != '/') return;
  own_path = self.dli_fname;
  for (Words entry = envp; *entry && setting + 1 < settings + sizeof settings / sizeof *settings; entry++)
    if (!strncmp(*entry, "CUDASHIM_", 9) && strlen(*entry) < (size_t)(copies + sizeof copies - room))
      room = stpcpy(*setting++ = room, *entry) + 1;
  if (readlink("/proc/self/exe", program, sizeof program - 1) > 0 && is_compiler(program)) {
    /* By the path that it was started with: clang++ is a link to clang, and has to stay C++. */
    char *called = (char *)getauxval(AT_EXECFN);
    bool is_same = same_file(called, program) && strncmp(called, "/dev/fd/", 8);
    int error = reroute((How){0}, is_same ? called : program, argv, envp);
    if (error != ENOENT) dprintf(2, "cudashim: its launcher cannot start (%s), so %s runs alone\n", strerror(error), *argv);
    compiler.program = is_same ? called : strdup(program);
    /* gcc rearranges its arguments. nvcc cuts them at "=", and adds to its environment. */
    char **arguments = calloc(argc + 1, sizeof *argv);
    for (int place = 0; place < argc; place++) arguments[place] = strdup(argv[place]);
    compiler.argv = arguments;
    compiler.envp = memcpy(calloc(count(envp) + 1, sizeof *envp), envp, count(envp) * sizeof *envp);
    compiler.pid = getpid();
    on_exit(report_exit, NULL);
  }
  errno = saved;
}
