sandboxctl_library(rules jsonrpc names Boost::json OpenSSL::Crypto)
