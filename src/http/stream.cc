#include "http/stream.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <openssl/err.h>
#include <openssl/ssl.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

#include <algorithm>
#include <cstring>

namespace sandboxctl::http {
namespace {

constexpr unsigned kReadsPerTurn = 8;
constexpr size_t kRecordBytes = SSL3_RT_MAX_PLAIN_LENGTH;
constexpr size_t kReadBytes = kRecordBytes;

// SSL_get_error is right only if the call before it began with no error queued.
void forget_tls_errors() {
  if (ERR_peek_error() != 0) ERR_clear_error();
}

bool tls_must_wait(int error) { return error == SSL_ERROR_WANT_READ || error == SSL_ERROR_WANT_WRITE; }

}  // namespace

/// OpenSSL's way to the socket. Its own would raise SIGPIPE, and would ask a socket that is known to be empty.
struct StreamBio {
  static int read(BIO* bio, char* into, size_t size, size_t* count) {
    Stream& stream = *static_cast<Stream*>(BIO_get_data(bio));
    BIO_clear_retry_flags(bio);
    if (stream.handshake_start_.empty()) {
      *count = stream.receive(into, size);
    } else {
      *count = stream.handshake_start_.copy(into, size);
      stream.handshake_start_.erase(0, *count);
    }
    if (*count == 0 && stream.why_no_input() == Stream::Input::kNothing) BIO_set_retry_read(bio);
    return *count > 0 ? 1 : 0;
  }

  static int write(BIO* bio, const char* bytes, size_t size, size_t* count) {
    Stream& stream = *static_cast<Stream*>(BIO_get_data(bio));
    BIO_clear_retry_flags(bio);
    *count = stream.send({bytes, size});
    if (*count == 0 && !stream.output_broken_) BIO_set_retry_write(bio);
    return *count > 0 ? 1 : 0;
  }

  static long control(BIO*, int command, long, void*) { return command == BIO_CTRL_FLUSH ? 1 : 0; }

  static const BIO_METHOD* method() {
    static const BIO_METHOD* const kMethod = [] {
      BIO_METHOD* made = BIO_meth_new(BIO_get_new_index() | BIO_TYPE_SOURCE_SINK, "stream");
      CHECK(made != nullptr);
      BIO_meth_set_read_ex(made, read);
      BIO_meth_set_write_ex(made, write);
      BIO_meth_set_ctrl(made, control);
      return made;
    }();
    return kMethod;
  }
};

Stream::Stream(Loop& loop, Fd socket, Listener& listener) : socket_(std::move(socket)), listener_(&listener) {
  // Writes are gathered here, so the kernel should not delay them. This fails harmlessly where the socket is not TCP.
  const int on = 1;
  setsockopt(socket_.get(), IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
  watch_ = loop.watch(socket_.get(), [this] { on_readable(); }, [this] { on_writable(); });
}

Stream::~Stream() = default;

void Stream::set_bandwidth(Bandwidth& bandwidth) {
  inward_ = std::make_unique<Throttle::Share>(bandwidth.inward, [this] { on_readable(); });
  outward_ = std::make_unique<Throttle::Share>(bandwidth.outward, [this] { on_writable(); });
}

void Stream::on_readable() {
  reads_left_ = kReadsPerTurn;
  wait_for(false, awaits_writable_);
  listener_->on_ready();
}

void Stream::on_writable() {
  wait_for(awaits_readable_, false);
  listener_->on_ready();
}

void Stream::wait_for(bool readable, bool writable) {
  awaits_readable_ = readable;
  awaits_writable_ = writable;
  // While it waits for its turn, the socket's being ready is no news.
  watch_.want(readable && !(inward_ && inward_->is_waiting()), writable && !(outward_ && outward_->is_waiting()));
}

size_t Stream::may_receive(size_t size) {
  // Only bytes wait for their turn: silence and the end of the input cost nothing. A read of one byte finds those.
  int queued = 0;
  if (ioctl(socket_.get(), FIONREAD, &queued) != 0 || queued <= 0) return 1;
  return inward_->allowance(std::min(size, static_cast<size_t>(queued)));
}

size_t Stream::receive(char* into, size_t size) {
  if (input_ended_ || input_broken_) return 0;
  if (inward_ && reads_left_ > 0) size = may_receive(size);
  if (reads_left_ > 0 && size > 0) {
    const ssize_t count = uninterrupted([&] { return recv(socket_.get(), into, size, 0); });
    if (count > 0) {
      if (inward_) inward_->spend(static_cast<size_t>(count));
      // A short read has emptied the socket, so the call that would say so is saved.
      reads_left_ = static_cast<size_t>(count) < size ? 0 : reads_left_ - 1;
      return static_cast<size_t>(count);
    }
    if (count == 0 || errno != EAGAIN) {
      // A reset is reported once. If a write has had it, the read sees what looks like a proper end.
      (count == 0 && !output_broken_ ? input_ended_ : input_broken_) = true;
      return 0;
    }
    reads_left_ = 0;
  }
  wait_for(true, awaits_writable_);
  return 0;
}

size_t Stream::send(std::string_view bytes) {
  if (output_broken_) return 0;
  if (outward_) {
    bytes = bytes.substr(0, outward_->allowance(bytes.size()));
    if (bytes.empty()) {
      wait_for(awaits_readable_, true);
      return 0;
    }
  }
  // OpenSSL writes each record by itself. Where another follows at once, the kernel can put both in one segment.
  const bool more_follows = session_ && !outward_ && unsent() > kRecordBytes;
  const int flags = MSG_NOSIGNAL | (more_follows ? MSG_MORE : 0);
  const ssize_t count = uninterrupted([&] { return ::send(socket_.get(), bytes.data(), bytes.size(), flags); });
  if (count > 0 && outward_) outward_->spend(static_cast<size_t>(count));
  if (count >= 0) return static_cast<size_t>(count);
  if (errno == EAGAIN) {
    wait_for(awaits_readable_, true);
  } else {
    output_broken_ = true;
  }
  return 0;
}

void Stream::start_tls(TlsSession session) {
  handshake_start_ = input();
  consume(handshake_start_.size());
  session_ = std::move(session);
  BIO* bio = BIO_new(StreamBio::method());
  CHECK(bio != nullptr);
  BIO_set_data(bio, this);
  BIO_set_init(bio, 1);
  SSL_set_bio(session_.get(), bio, bio);
}

Result<bool, Stream::HandshakeFault> Stream::handshake() {
  using Kind = HandshakeFault::Kind;
  forget_tls_errors();
  const int result = SSL_do_handshake(session_.get());
  if (result == 1) return true;
  if (tls_must_wait(SSL_get_error(session_.get(), result))) return false;

  HandshakeFault fault{Kind::kProtocol, take_tls_error()};
  if (const long verdict = SSL_get_verify_result(session_.get()); verdict != X509_V_OK) {
    fault = {Kind::kCertificate, X509_verify_cert_error_string(verdict)};
  } else if (input_ended_ || input_broken_ || output_broken_) {
    fault = {Kind::kClosed, "the connection closed during the TLS handshake"};
  }
  return std::unexpected(std::move(fault));
}

std::optional<std::string> Stream::server_name() const {
  const char* name = SSL_get_servername(session_.get(), TLSEXT_NAMETYPE_host_name);
  return name != nullptr ? std::optional<std::string>(name) : std::nullopt;
}

bool Stream::chose_http2() const {
  const unsigned char* name = nullptr;
  unsigned size = 0;
  if (session_) SSL_get0_alpn_selected(session_.get(), &name, &size);
  return std::string_view(reinterpret_cast<const char*>(name), size) == "h2";
}

Stream::Input Stream::why_no_input() const {
  if (input_broken_) return Input::kBroken;
  return input_ended_ ? Input::kEnded : Input::kNothing;
}

void Stream::make_input_room() {
  const std::string_view kept = input();
  if (input_capacity_ - kept.size() < kReadBytes) {
    input_capacity_ = 2 * kept.size() + kReadBytes;
    auto larger = std::make_unique_for_overwrite<char[]>(input_capacity_);
    kept.copy(larger.get(), kept.size());
    input_ = std::move(larger);
  } else if (input_begin_ > 0) {
    std::memmove(input_.get(), kept.data(), kept.size());
  }
  input_begin_ = 0;
  input_end_ = kept.size();
}

Stream::Input Stream::read() {
  if (why_no_input() != Input::kNothing) return why_no_input();
  if (reads_left_ == 0 && handshake_start_.empty() && !(session_ && SSL_has_pending(session_.get()) == 1)) {
    wait_for(true, awaits_writable_);
    return Input::kNothing;
  }

  make_input_room();
  size_t count = 0;
  if (session_) {
    forget_tls_errors();
    if (SSL_read_ex(session_.get(), input_.get() + input_end_, kReadBytes, &count) != 1) {
      const int error = SSL_get_error(session_.get(), 0);
      // Too many servers close without a close_notify for that to count as broken.
      if (error == SSL_ERROR_ZERO_RETURN) input_ended_ = true;
      if (!tls_must_wait(error) && !input_ended_) input_broken_ = true;
      count = 0;
    }
  } else {
    count = receive(input_.get() + input_end_, kReadBytes);
  }
  input_end_ += count;
  return count > 0 ? Input::kArrived : why_no_input();
}

bool Stream::flush() {
  while (unsent() > 0 && !awaits_writable_ && !output_broken_) {
    const std::string_view rest = std::string_view(output_).substr(output_sent_);
    size_t count = 0;
    if (session_) {
      forget_tls_errors();
      if (SSL_write_ex(session_.get(), rest.data(), rest.size(), &count) != 1) {
        if (!tls_must_wait(SSL_get_error(session_.get(), 0))) output_broken_ = true;
        break;
      }
    } else {
      count = send(rest);
    }
    output_sent_ += count;
  }
  if (output_broken_) output_sent_ = output_.size();
  if (output_sent_ >= unsent()) output_.erase(0, std::exchange(output_sent_, 0));
  return !output_broken_;
}

void Stream::end_output() {
  if (session_ && !input_broken_) SSL_shutdown(session_.get());
  shutdown(socket_.get(), SHUT_WR);
}

void Stream::reset_on_close() {
  const linger at_once{.l_onoff = 1, .l_linger = 0};
  setsockopt(socket_.get(), SOL_SOCKET, SO_LINGER, &at_once, sizeof at_once);
}

}  // namespace sandboxctl::http
