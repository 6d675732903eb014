/* The API's certificates: making them, serving with them, and checking those of clients. */
#ifndef QSM_API_TLS_H
#define QSM_API_TLS_H

#include <gnutls/gnutls.h>

#include "base/buffer.h"
#include "base/error.h"

#define TLS_PRIORITIES "NORMAL:-VERS-ALL:+VERS-TLS1.3:+VERS-TLS1.2"

/* A server's certificate, and the authorities whose clients it trusts. It counts its holders. */
struct tls;

/* Reads PEM files. 'client_ca' may be NULL. */
int tls_load(const char *certificate, const char *key, const char *client_ca, struct tls **result,
             struct error *error);
/* Accepts NULL. */
void tls_release(struct tls *tls);

/* Call before the handshake. Returns a hold on 'tls', which must last as long as the session. */
struct tls *tls_serve(struct tls *tls, gnutls_session_t session);

/* Gives the common name of the client's certificate, or "" unless that is trusted. */
void tls_client_name(gnutls_session_t session, char *name, size_t room);

/* As PEM, with a NUL. Starts zeroed. */
struct tls_pair {
    struct buffer certificate, key;
};

/* Makes an authority if that is NULL, and otherwise a server's certificate for a host or an
 * address.
 */
int tls_make(const struct tls_pair *authority, const char *name, struct tls_pair *pair,
             struct error *error);
void tls_pair_close(struct tls_pair *pair);

#endif
